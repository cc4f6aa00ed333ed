import math

import numpy as np
import pytest
import torch
from scipy import stats

from core import DoubtscopeError, shift
from core.data.shifts import SHIFTS
from core.data.shifts.thesis import poisson_quantile

GREY = torch.full((200, 3, 32, 32), 0.5)


@pytest.mark.parametrize("name", SHIFTS)
def test_levels_run_from_clean_to_severe(name, digits, photos):
    for images in (digits[:20], photos):
        before = images.clone()
        shifted = [shift(images, name, level) for level in SHIFTS[name].levels]
        assert shifted[0].equal(images)
        assert images.equal(before)
        assert all(each.shape == images.shape and each.min() >= 0 and each.max() <= 1 + 1e-6 for each in shifted)
        assert 0 < (shifted[1] - images).abs().mean() < (shifted[-1] - images).abs().mean()


@pytest.mark.parametrize("name", SHIFTS)
def test_one_image_can_be_shifted_alone(name, digits):
    level, partners = SHIFTS[name].levels[3], digits[30:60]
    together = shift(digits[:30], name, level, seed=4, partners=partners)
    alone = shift(digits[19], name, level, seed=4, start=19, partners=partners[19])
    torch.testing.assert_close(alone, together[19])


def test_gaussian_noise_is_independent_and_shared_by_levels():
    noise = shift(GREY, "gaussian", 0.3, clip=False) - GREY
    assert (float(noise.mean()), float(noise.std())) == pytest.approx((0, 0.3), abs=2e-3)
    for first, second in ((noise[:-1], noise[1:]), (noise[:-8], noise[8:]), (noise[:, 0], noise[:, 1])):
        assert abs((first * second).mean() / 0.09) < 0.01
    torch.testing.assert_close(shift(GREY, "gaussian", 0.6, clip=False) - GREY, 2 * noise)
    assert not shift(GREY, "gaussian", 0.3, seed=1).equal(shift(GREY, "gaussian", 0.3))


def test_poisson_counts_match_scipy():
    rates, uniforms = torch.rand(2, 5000, generator=torch.Generator().manual_seed(0))
    assert poisson_quantile(rates * 20, uniforms).tolist() == stats.poisson.ppf(uniforms, rates * 20).tolist()


def test_poisson_noise_has_a_half_normal_rate_and_only_grows():
    low, high = (shift(GREY, "poisson", sigma, clip=False) for sigma in (0.4, 0.8))
    assert float((high - GREY).mean()) == pytest.approx(0.8 * math.sqrt(2 / math.pi), rel=0.01)
    assert (high >= low).all()
    assert shift(GREY, "poisson", 0.8).equal(high.clamp(0, 1))


@pytest.mark.parametrize(("colour", "shade"), [("black", 0), ("grey", 0.5), ("white", 1)])
def test_a_box_is_a_whole_square_anywhere_inside(colour, shade):
    masked = shift(GREY / 2, "box", 30, colour=colour) == shade
    assert (masked.sum((1, 2, 3)) == 3 * 30 * 30).all()
    corners = {tuple(image[0].nonzero()[0].tolist()) for image in masked}
    assert corners == {(top, left) for top in range(3) for left in range(3)}


def test_eight_bit_values_are_refused_and_not_clipped():
    with pytest.raises(DoubtscopeError, match="Pixels"):
        shift(GREY * 255, "gaussian", torch.tensor(0.3))


def test_a_placed_box():
    expected = GREY[0].clone()
    expected[:, 2:7, 20:25] = 0
    assert shift(GREY[0], "box", 5, corner=(20, 2)).equal(expected)


def test_geometry_and_mixing_by_hand(photos):
    torch.testing.assert_close(shift(photos, "rotation", 90), photos.rot90(1, (2, 3)), atol=1e-5, rtol=0)
    moved = shift(photos, "translation", 3)
    assert moved[..., 3:].equal(photos[..., :-3])
    assert not moved[..., :3].any()
    torch.testing.assert_close(shift(photos, "blend", 0.5)[0], (photos[0] + photos[1]) / 2)
    torch.testing.assert_close(shift(photos, "contrast", 0.75).std((1, 2, 3)), photos.std((1, 2, 3)) / 4)
    peppered = shift(GREY, "salt-and-pepper", 0.2)
    assert [float((peppered == shade).float().mean()) for shade in (0, 1)] == pytest.approx([0.1, 0.1], abs=0.005)


@pytest.mark.parametrize("sigma", [0.4, 3, 20])
def test_blur_equals_scipys(photos, sigma):
    from scipy.ndimage import gaussian_filter

    expected = gaussian_filter(photos[..., :24].numpy(), sigma, axes=(2, 3))
    torch.testing.assert_close(shift(photos[..., :24], "blur", sigma), torch.from_numpy(expected))


def test_blur_spreads_a_point_by_sigma():
    point = torch.zeros(1, 33, 33)
    point[0, 16, 16] = 1
    profile = shift(point, "blur", 2)[0].sum(0).numpy()
    assert profile @ (np.arange(33) - 16) ** 2 == pytest.approx(4, rel=0.01)


@pytest.mark.parametrize(
    ("name", "level"),
    [("fog", 1), ("gaussian", -0.1), ("poisson", math.nan), ("box", 33), ("box", 2.5), ("blend", 2), ("jpeg", "9")],
)
def test_nonsense_is_refused(name, level):
    with pytest.raises(DoubtscopeError):
        shift(GREY, name, level)

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from core import DoubtscopeError
from core.training.store import store_path, through_store

IMAGES = torch.rand(12, 1, 6, 6, generator=torch.Generator().manual_seed(0))

pytestmark = pytest.mark.usefixtures("own_folders")


def row_means(images):
    return images.mean((1, 3))


def test_only_new_images_are_computed():
    counts = []

    def through(images, network="a", purpose="means"):
        return through_store(network, purpose, lambda some: counts.append(len(some)) or row_means(some), images)

    assert through(IMAGES[[0, 1, 1, 2]]).equal(row_means(IMAGES[[0, 1, 1, 2]]))
    assert through(IMAGES[[4, 2, 3, 0]]).equal(row_means(IMAGES[[4, 2, 3, 0]]))
    through(IMAGES[:5])
    assert counts == [3, 2]
    through(IMAGES[:1], network="b"), through(IMAGES[:1], purpose="rough"), through(IMAGES[:1].view(1, 1, 4, 9))
    assert counts == [3, 2, 1, 1, 1]
    assert IMAGES[0, 0, 0].numpy().tobytes() not in store_path("a").read_bytes()


def test_two_writers_share_a_file():
    def write(order):
        return torch.cat([through_store("a", "means", row_means, IMAGES[[place]]) for place in order])

    with ThreadPoolExecutor(2) as pool:
        forwards, backwards = pool.map(write, [range(12), range(11, -1, -1)])
    torch.testing.assert_close(forwards, row_means(IMAGES))
    assert backwards.flip(0).equal(forwards)


def test_a_damaged_file_is_named():
    through_store("a", "means", row_means, IMAGES)
    store_path("a").write_bytes(b"not a database" * 100)
    with pytest.raises(DoubtscopeError, match=r"a\.sqlite cannot be used.*delete it"):
        through_store("a", "means", row_means, IMAGES)

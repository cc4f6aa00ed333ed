"""An ImageNet classifier from timm: pip install timm

doubtscope study --model docs/examples/resnet18.py:build --data photos/val --foreign photos/other --out audit --quick
"""

import timm
from doubtscope.core import wrap
from timm.data import ImageNetInfo
from torchvision.transforms import Normalize


def build():
    module = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True)
    # Class folders are then named "tench", "goldfish" and so on. For n01440764, use info.label_names().
    info = ImageNetInfo()
    classes = [info.index_to_description(index).split(",")[0] for index in range(info.num_classes())]
    preprocess = Normalize(module.pretrained_cfg["mean"], module.pretrained_cfg["std"])
    return wrap(module, size=224, preprocess=preprocess, classes=classes)

import pytest

from classifier.annotations.annotator import Annotator
from classifier.annotations.encoder import load_encoder
from classifier.annotations.model import AnnotatorModel


@pytest.fixture(scope="package")
def annotator():
    return Annotator(AnnotatorModel.load(), load_encoder())


@pytest.fixture(scope="package", params=["stage1", "both_stages"])
def any_annotator(request, annotator):
    return annotator if request.param == "both_stages" else Annotator(annotator.model, None)

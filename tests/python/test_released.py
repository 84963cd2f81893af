"""Pickles and directories that the release wrote still load, and its documented calls still work."""

import json
import pickle
import shutil
from pathlib import Path

import numpy
import pytest
import segmill

FIXTURES = Path(__file__).resolve().parents[2] / "fixtures/format-1"
EXPECTED = json.loads((FIXTURES / "pickles/expected.json").read_text())
COUNTS = numpy.array(EXPECTED["counts"])


def load_pickle(name):
    return pickle.loads((FIXTURES / f"pickles/{name}.pickle").read_bytes())


def copy_fixture(name):
    """Copy a fixture into the test's working directory, so that no call can modify the original."""
    return shutil.copytree(FIXTURES / name, name)


def test_dataset_pickle_restores_matrix_and_result():
    with load_pickle("dataset") as dataset:
        assert isinstance(dataset, segmill.Dataset)
        assert dataset.verify()["kind"] == "dataset"
        assert dataset.users.tolist() == EXPECTED["users"]
        assert dataset.items.tolist() == EXPECTED["items"]
        numpy.testing.assert_array_equal(dataset.to_scipy().toarray(), COUNTS)
        assert dataset.result["cleaning"]["excluded_users"] == 1


def test_model_pickle_restores_segments_and_result():
    with load_pickle("model") as model:
        assert isinstance(model, segmill.Model)
        assert model.verify()["kind"] == "model"
        assert model.segments["user"].tolist() == EXPECTED["model_users"]
        assert model.segments["segment"].tolist() == EXPECTED["model_segments"]
        assert model.summary["name"].tolist() == EXPECTED["model_names"]
        assert model.result["fit"]["topics"] == 3


def test_model_pickle_keeps_report_threshold():
    with load_pickle("model") as model:
        report = model.report("stored.html").read_bytes()
        assert report == model.report("explicit.html", min_visitors=7).read_bytes()
        assert report != model.report("default.html", min_visitors=5).read_bytes()


def test_unpickled_model_is_temporary_and_pickles_again():
    with load_pickle("model") as model:
        path = model.path
        serialized = pickle.dumps(model)
    assert not path.exists()
    with pickle.loads(serialized) as restored:
        assert restored.segments["segment"].tolist() == EXPECTED["model_segments"]


def test_plsa_pickle_restores_parameters_and_transforms():
    estimator = load_pickle("plsa")
    assert isinstance(estimator, segmill.PLSA)
    assert estimator.get_params().items() >= {"n_components": 3, "weight": "binary", "random_state": 7}.items()
    numpy.testing.assert_allclose(estimator.components_, EXPECTED["plsa_components"], atol=1e-6)
    numpy.testing.assert_allclose(estimator.transform(COUNTS), EXPECTED["plsa_profiles"], atol=1e-4)
    assert estimator.get_feature_names_out().tolist() == ["plsa0", "plsa1", "plsa2"]


def test_clope_pickle_restores_parameters_and_predicts():
    estimator = load_pickle("clope")
    assert isinstance(estimator, segmill.CLOPE)
    assert estimator.get_params().items() >= {"repulsion": 2.0, "min_size": 2}.items()
    assert estimator.labels_.tolist() == EXPECTED["clope_labels"]
    assert estimator.predict(COUNTS).tolist() == EXPECTED["clope_predictions"]


def test_released_run_directory_opens_as_model():
    model = segmill.Model(copy_fixture("run"))
    assert model.summary["name"].tolist() == ["rock", "Home cooks", "travel", "chess", "jazz", "sailing"]
    assert model.array("topic_given_user").shape == (94, 6)
    profiles, segment_ids = model.stored("profiles")
    numpy.testing.assert_array_equal(numpy.array(segment_ids)[profiles.argmax(axis=1)], model.segments["segment"])


@pytest.mark.parametrize(
    ("class_name", "attribute_names"),
    [
        ("Dataset", "read merge stats reduce fit to_scipy"),
        ("Model", "show label evaluate map report update diff assign audience lookalike recommend score expand"),
        ("Model", "segments summary topics array stored"),
        ("Dataset", "similar export forget verify table users items result close save"),
        ("Model", "similar export forget verify table users items result close save"),
    ],
)
def test_released_attributes_exist(class_name, attribute_names):
    """These are the attributes that the tables of the released docs/python.md list."""
    assert set(attribute_names.split()) - set(dir(getattr(segmill, class_name))) == set()

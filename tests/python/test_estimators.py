import pickle

import numpy
import pytest
import scipy.sparse
from segmill import CLOPE, PLSA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

CANNOT_APPLY = {
    "CLOPE": {"check_clustering": "its points have negative coordinates, and CLOPE sees only which counts are not 0"}
}


@parametrize_with_checks(
    [PLSA(), CLOPE()], expected_failed_checks=lambda estimator: CANNOT_APPLY.get(type(estimator).__name__, {})
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.fixture
def planted():
    """Four groups of users, each with its own twenty items. One item has no visitor."""
    groups = numpy.arange(600) % 4
    rates = numpy.where(numpy.arange(81) // 20 == groups[:, None], 0.6, 0.0)
    return scipy.sparse.csr_array(numpy.random.default_rng(1).poisson(rates)), groups


def test_plsa_finds_the_groups_and_their_items(planted):
    counts, groups = planted
    fitted = PLSA(4).fit(counts)
    assert adjusted_rand_score(groups, fitted.transform(counts).argmax(1)) == 1
    own = fitted.components_[fitted.transform(counts[:4]).argmax(1), :80].reshape(4, 4, 20).sum(2)
    numpy.testing.assert_allclose(own, numpy.eye(4), atol=0.05)
    numpy.testing.assert_allclose(fitted.transform(numpy.zeros((2, 81))), 0.25, atol=0.03)


def test_clope_finds_the_groups_and_survives_a_pickle(planted):
    counts, groups = planted
    fitted = pickle.loads(pickle.dumps(CLOPE(4).fit(counts)))
    assert adjusted_rand_score(groups, fitted.labels_) == 1
    assert (fitted.predict(counts) == fitted.labels_).all()


def test_a_grid_search_finds_the_number_of_topics_alone_and_in_a_pipeline(planted):
    counts, groups = planted
    assert GridSearchCV(PLSA(), {"n_components": [2, 4]}, cv=2).fit(counts).best_params_ == {"n_components": 4}
    search = GridSearchCV(make_pipeline(PLSA(), LogisticRegression()), {"plsa__n_components": [2, 4]}, cv=2, n_jobs=2)
    assert search.fit(counts, groups).best_score_ == 1 and search.best_params_ == {"plsa__n_components": 4}

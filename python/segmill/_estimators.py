"""scikit-learn estimators. A row is a user, a column an item, and a value a count."""

from numbers import Integral
from typing import Any, Self

import numpy
import pyarrow
import scipy.sparse
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from ._dataset import Dataset
from ._model import Model


class Estimator(BaseEstimator):
    model_: Model
    memory: str | int | None
    n_jobs: int | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags

    def _limits(self) -> dict[str, Any]:
        threads = self.n_jobs if self.n_jobs and self.n_jobs > 0 else None
        return {"memory": self.memory, "threads": threads, "quiet": True}

    def _counts(self, X: Any, reset: bool) -> Any:
        if not reset:
            check_is_fitted(self)
        X = validate_data(self, X, reset=reset, accept_sparse="csr", dtype=[numpy.float32, numpy.float64])
        check_non_negative(X, type(self).__name__)
        return scipy.sparse.csr_array(X)

    def _fit(self, counts: Any, method: str, **options: Any) -> None:
        with Dataset.read(counts, **self._limits()) as dataset:
            self.model_ = dataset.fit(method, **options, **self._limits())
        self.n_iter_ = len((self.model_.result or {})["passes"])


class PLSA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Topics by pLSA. `transform` gives each row's P(topic | user), and `components_` has P(item | topic).

    The parameters are `fit plsa`'s topics, weight, passes, seed, memory and threads. `model_` is the `Model`.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        weight: str = "log",
        passes: int | None = None,
        random_state: Any = None,
        memory: str | int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.weight = weight
        self.passes = passes
        self.random_state = random_state
        self.memory = memory
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def fit(self, X: Any, y: object = None) -> Self:
        seed = self.random_state
        if seed is not None and not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        options = {"topics": self.n_components, "weight": self.weight, "passes": self.passes, "seed": seed}
        self._fit(self._counts(X, reset=True), "plsa", **options)
        topics = self.model_.array("item_given_topic")
        self.n_components_ = self._n_features_out = topics.shape[1]
        self.components_ = numpy.zeros((self.n_components_, self.n_features_in_), numpy.float32)
        self.components_[:, self.model_.items.astype(int)] = topics.T
        return self

    def transform(self, X: Any) -> NDArray[numpy.float32]:
        counts = self._counts(X, reset=False)
        if not counts.count_nonzero():
            return numpy.tile(self.model_.summary["share_of_visits"].to_numpy(), (counts.shape[0], 1))
        return self.model_.assign(counts, profiles=True, **self._limits()).iloc[:, 1:].to_numpy(copy=True)

    def score(self, X: Any, y: object = None) -> float:
        """Minus the logarithm of `segmill evaluate`'s perplexity on these rows. Higher is better."""
        cells = self._counts(X, reset=False).tocoo()
        # Under their own numbers, these rows would be taken for those of the fit.
        visits = pyarrow.table({"user": cells.row + numpy.int64(2**32), "item": cells.col, "count": cells.data})
        return -float(numpy.log(self.model_.evaluate(test=visits, **self._limits())["test"]["perplexity"]))


class CLOPE(ClusterMixin, Estimator):
    """Clusters of rows that have many items in common. A row that is in none has the label -1.

    The parameters are `fit clope`'s clusters, repulsion, min_size, passes, memory and threads. `model_` is the `Model`.
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        repulsion: float | None = None,
        min_size: int | None = None,
        passes: int | None = None,
        memory: str | int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.repulsion = repulsion
        self.min_size = min_size
        self.passes = passes
        self.memory = memory
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: object = None) -> Self:
        options = {"clusters": self.n_clusters, "repulsion": self.repulsion, "min_size": self.min_size}
        self._fit(self._counts(X, reset=True), "clope", passes=self.passes, **options)
        self.labels_ = self.model_.segments["segment"].to_numpy(numpy.int64, na_value=-1)
        return self

    def predict(self, X: Any) -> NDArray[numpy.int64]:
        counts = self._counts(X, reset=False)
        if not counts.count_nonzero():
            return numpy.full(counts.shape[0], -1)
        return self.model_.assign(counts, **self._limits())["segment"].to_numpy(numpy.int64, na_value=-1)

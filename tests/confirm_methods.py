"""Compare TF-IDF, LSA, PCA, k-means, DBSCAN, affinity propagation and `similar` with NumPy, SciPy and scikit-learn.

confirm_methods.py DATA SEGMILL
"""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, svds
from scipy.stats import hypergeom, pearsonr
from sklearn.cluster import DBSCAN, AffinityPropagation, KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

DATA, SEGMILL = Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()
FOLDER = tempfile.TemporaryDirectory()
WORK = Path(FOLDER.name)
failures = 0


def check(is_right, text):
    global failures
    failures += not is_right
    print("ok   " if is_right else "WRONG", text, flush=True)


def run(line, *paths):
    done = subprocess.run([SEGMILL, *line.split(), *paths, "-q", "--json"], cwd=WORK, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{line}: {done.stderr}")
    return json.loads(done.stdout)


def load(path):
    """Import a file as the dataset `data`, and return its counts in the dataset's own order."""
    run("import -o data", path)
    run("export data -o e --format npy")
    return sp.load_npz(WORK / "e/matrix.npz").astype(np.float64)


def load_array(counts):
    sp.save_npz(WORK / "made.npz", sp.csr_matrix(counts))
    return load(WORK / "made.npz")


def arrays(model, *names):
    run(f"export {model} -o e --format npy")
    return [np.load(WORK / f"e/{name}.npy").astype(np.float64) for name in names]


def labels(model, table="segments"):
    run(f"export {model} -o e")
    with open(WORK / f"e/{table}.csv", newline="") as rows:
        return np.array([int(row["segment"] or -1) for row in csv.DictReader(rows)])


def tfidf(counts):
    visitors = np.maximum(np.bincount(counts.indices, minlength=counts.shape[1]), 1)
    return sp.csr_matrix(normalize(counts, "l1") @ sp.diags(np.log(counts.shape[0] / visitors)))


def inertia(rows, own):
    members = sp.csr_matrix((np.ones(own.size), (own, np.arange(own.size))))
    sums = members @ rows
    return rows.multiply(rows).sum() - (np.ravel(sums.multiply(sums).sum(axis=1)) / np.bincount(own)).sum()


def real_sets():
    for path in ("kos/docword.kos.txt.gz", "msweb/visits.csv.gz"):
        counts = load(DATA / path)
        run("export data -o e --format npy --weight tfidf")
        error = abs(sp.load_npz(WORK / "e/matrix.npz") - tfidf(counts)) - 2e-7 * tfidf(counts)
        check(error.max() <= 0, f"{path}: every cell's TF-IDF")

        for weight, matrix in (("binary", counts.sign()), ("tfidf", tfidf(counts)), ("count", counts)):
            means = np.ravel(matrix.mean(axis=0))
            centred = LinearOperator(
                matrix.shape,
                matvec=lambda v, a=matrix, m=means: a @ v.ravel() - m @ v.ravel(),
                rmatvec=lambda u, a=matrix, m=means: a.T @ u.ravel() - m * u.sum(),
            )
            for method, operator in (("lsa", matrix), ("pca", centred)):
                exact = np.sort(svds(operator, 20, return_singular_vectors=False, random_state=1))[::-1]
                for dimensions in (20, 100):
                    found = run(f"fit {method} data -o m --dimensions {dimensions} --weight {weight}")
                    worst = abs(found["singular_values"][:20] / exact - 1).max()
                    check(worst < 1e-3, f"{path}: {method}, {weight}, 20 of {dimensions} values within {worst:.0e}")

        for flags, rows, table in (
            ("", normalize(tfidf(counts)), "segments"),
            ("--batch-size 500", normalize(tfidf(counts)), "segments"),
            ("--metric euclidean --weight binary", counts.sign(), "segments"),
            ("--of items", normalize(tfidf(counts).T), "item_clusters"),
        ):
            stated = run(f"fit kmeans data -o m --clusters 30 {flags}")["inertia"]
            actual, theirs = inertia(rows, labels("m", table)), KMeans(30, random_state=1).fit(rows).inertia_
            is_right = abs(stated / actual - 1) < 1e-5 and actual < 1.01 * theirs
            check(is_right, f"{path}: k-means {flags} has inertia {actual:.1f}, and scikit-learn's {theirs:.1f}")


def small_matrices():
    draw = np.random.default_rng(1)
    for users, items, dimensions in ((40, 25, 25), (12, 60, 12), (300, 200, 10), (500, 90, 40)):
        counts = load_array(draw.poisson(draw.random(items), (users, items)) * draw.random((users, items))).toarray()
        for method, matrix in (("lsa", counts), ("pca", counts - counts.mean(axis=0))):
            run(f"fit {method} data -o m --weight count --dimensions {dimensions}")
            values, by_user, by_item = arrays("m", "singular_values", "user_vectors", "item_vectors")
            left, exact, right = np.linalg.svd(matrix, full_matrices=False)
            product = (left * exact)[:, :dimensions] @ right[:dimensions]
            errors = abs(values - exact[:dimensions]).max() / exact[0], abs(by_user @ by_item.T - product).max()
            text = f"{method} of {users} x {items}: values within {errors[0]:.0e}, cells within {errors[1]:.0e}"
            check(errors[0] < 1e-5 and errors[1] < 1e-3, text)


def graphs():
    for seed in range(6):
        draw, users = np.random.default_rng(seed), 60 + 70 * seed
        centres = draw.gamma(1, 3, (3 + seed, 8))
        load_array(centres[draw.integers(3 + seed, size=users)] + draw.gamma(2, 0.4, (users, 8)))
        run("fit pca data -o pca --weight count --dimensions 5")
        (vectors,) = arrays("pca", "user_vectors")
        for metric, radius, points in (("euclidean", 1.0, vectors), ("cosine", 0.012, normalize(vectors))):
            run(f"fit dbscan data -o m --vectors pca --metric {metric} --radius {radius} --min-points 4")
            ours, theirs = labels("m"), DBSCAN(radius, min_samples=4, metric=metric).fit(vectors).labels_
            is_same = adjusted_rand_score(ours, theirs) == 1 and ((ours < 0) == (theirs < 0)).all()
            check(is_same, f"DBSCAN of {users}, {metric}: {theirs.max() + 1} clusters, {(theirs < 0).sum()} left out")
            for damping, preference in ((0.7, None), (0.9, -3)):
                flags = f"--metric {metric} --damping {damping}" + (f" --preference {preference}" if preference else "")
                run(f"fit affinity data -o m --vectors pca {flags}")
                patience = {"max_iter": 500, "convergence_iter": round(7.5 / (1 - damping))}
                # It breaks ties by its seed, such as which point of a pair is the exemplar.
                given = {"damping": damping, "preference": preference, **patience}
                theirs = (AffinityPropagation(random_state=own, **given).fit_predict(points) for own in range(20))
                ours = labels("m")
                is_same = any(adjusted_rand_score(ours, own) == 1 for own in theirs)
                check(is_same, f"affinity of {users}, {flags}: {ours.max() + 1} clusters")
            found = run(f"fit affinity data -o m --vectors pca --metric {metric}")
            check(found["converged"], f"  by default: {found['clusters']} clusters, at damping {found['damping']:.1f}")


def graphs_of_rows():
    rows = normalize(load_array(np.random.default_rng(1).random((300, 200)) < 0.05))
    run("fit dbscan data -o m --weight count --radius 0.67 --min-points 3")
    theirs = DBSCAN(0.67, min_samples=3, metric="cosine").fit_predict(rows)
    check(adjusted_rand_score(labels("m"), theirs) == 1, f"DBSCAN of sparse rows: {theirs.max() + 1} clusters")


def names(noun):
    with open(WORK / f"e/{noun}s.csv", newline="") as rows:
        return {row[noun]: at for at, row in enumerate(csv.DictReader(rows))}


def similarities():
    for path in ("msweb/visits.csv.gz", "kos/docword.kos.txt.gz"):
        counts, items = load(DATA / path).tocsc(), names("item")
        for by, matrix in (("fisher", counts.sign()), ("pearson", counts.sign()), ("pearson --weight count", counts)):
            rows, worst = run(f"similar data --all --top 30 --by {by}"), 0
            for row in rows[:: len(rows) // 150] + sorted(rows, key=lambda row: -row["score"])[:5]:
                a, b = (matrix[:, items[row[key]]].toarray().ravel() for key in ("item", "similar"))
                exact = -hypergeom.logsf(a @ b - 1, a.size, a.sum(), b.sum()) if by == "fisher" else pearsonr(a, b)[0]
                worst = max(worst, abs(row["score"] / exact - 1))
            highest = max(row["score"] for row in rows)
            check(worst < 1e-7, f"{path}: {by} within {worst:.0e}, for scores up to {highest:.2f}")


def pruned_neighbours():
    load(DATA / "retail/retail.dat.gz")
    run("fit lsa data -o m --dimensions 24 --passes 3")
    vectors, items = normalize(arrays("m", "item_vectors")[0]), names("item")
    found = {}
    for row in run("similar m --all"):
        found.setdefault(items[row["item"]], []).append(items[row["similar"]])
    hits = []
    for item in list(found)[::20]:
        cosines = vectors @ vectors[item]
        hits.append((cosines[found[item]] >= np.sort(cosines)[-11] - 1e-6).sum() / 10)
    check(np.mean(hits) >= 0.95, f"retail: {np.mean(hits):.3f} of the exact neighbours of {len(found)} items")


for part in (small_matrices, graphs, graphs_of_rows, real_sets, similarities, pruned_neighbours):
    part()
sys.exit(f"{failures} wrong" if failures else 0)

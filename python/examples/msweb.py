"""Segments of the visitors to microsoft.com in one week of 1998, from a data frame.

Give it the folder of the Anonymous Microsoft Web Data (Breese, Heckerman and Kadie; UCI Machine Learning Repository),
with `visits.csv.gz` and `titles.csv` as docs/development.md describes them.
"""

import sys
from pathlib import Path

import pandas
import segmill

folder = Path(sys.argv[1])
visits = pandas.read_csv(folder / "visits.csv.gz").merge(pandas.read_csv(folder / "titles.csv"), how="left")
is_later = visits["user"] % 10 == 0

with segmill.run(visits[~is_later], topics=12, item_label="title") as model:
    print(model.summary[["segment", "name", "users"]].to_string(index=False))

    newcomers = model.assign(visits[is_later])
    print(newcomers[["user", "name", "confidence", "because"]].head().to_string(index=False))
    print(model.recommend(new=visits[is_later], top=2).head(6).to_string(index=False))

    profiles = model.array("topic_given_user")
    print(f"{(profiles.max(axis=1) < 0.5).mean():.0%} of {len(profiles):,} users have no one main interest.")

import gc
import html
import io
import pickle
from pathlib import Path

import numpy
import pandas
import pytest
import segmill
from segmill import Dataset, Model


@pytest.fixture
def model(visits):
    return segmill.run(visits, "out", topics=6)


def test_each_table_is_the_one_that_the_command_prints(model, visits, shell):
    Path("seeds.csv").write_text("u1\nu2\nu3\n")
    visits[["user", "item"]][:20].to_csv("pairs.csv", index=False)
    shell("fit clope out/dataset -o clusters")
    for line, found in {
        "assign out visits.csv": model.assign(visits),
        "assign out visits.csv --profiles": model.assign(visits, profiles=True),
        "audience out --segment 2": model.audience(segment=2),
        "lookalike out seeds.csv --top 9": model.lookalike(["u1", "u2", "u3"], top=9),
        "recommend out --user u1 --user u2 --top 3": model.recommend(user=["u1", "u2"], top=3),
        "recommend out --new visits.csv": model.recommend(new=visits),
        "score out pairs.csv": model.score(visits[["user", "item"]][:20]),
        "similar out --item recipes.example": model.similar(item="recipes.example"),
        "similar out/dataset --all --by fisher": Dataset("out").similar(all=True, by="fisher"),
        "expand clusters": Model("clusters").expand(),
        "diff out clusters --users": model.diff("clusters", users=True),
    }.items():
        expected = pandas.read_csv(io.StringIO(shell(line)), dtype=dict(found.dtypes))
        assert len(found) > 0
        pandas.testing.assert_frame_equal(found, expected, atol=1e-4, obj=line)
    expected = pandas.read_csv("out/segments.csv", dtype=dict(model.segments.dtypes))
    pandas.testing.assert_frame_equal(model.segments, expected, atol=1e-4)


def test_arrays_are_those_of_an_export_and_outlive_their_model(visits):
    dataset = Dataset.read(visits)
    with dataset.fit("plsa", topics=6) as topics, dataset.fit("lsa", dimensions=4) as space:
        topics.export("a", format="npy")
        space.export("b", format="npy")
        found = {f"a/{name}": topics.array(name) for name in ("topic_given_user", "item_given_topic")}
        found |= {f"b/{name}": space.array(name) for name in ("user_vectors", "item_vectors", "singular_values")}
        (profiles, columns), folder = topics.stored("profiles"), topics.path
        assert Path(profiles.filename).parent == folder and Path(found["b/user_vectors"].filename).parent == space.path
        assert topics.users.tolist() == visits["user"].unique().tolist()
        assigned = topics.assign(visits, profiles=True)
        with pytest.raises(ValueError, match="has no vectors, but"):
            topics.array("vectors")
    assert not folder.exists()
    for name, array in found.items():
        assert (array == numpy.load(f"{name}.npy")).all() and not array.flags.writeable
    assert (profiles == found["a/topic_given_user"][:, columns]).all()
    assert (assigned.iloc[:, 1:].to_numpy() == found["a/topic_given_user"]).all()
    with pytest.raises(ValueError, match="closed"):
        topics.show()


def test_names_come_back_unchanged():
    names = ["=1+1", "007", 'a "b",c', "ß", "None of them"]
    dataset = Dataset.read(pandas.DataFrame({"user": names, "item": names}))
    assert dataset.users.tolist() == dataset.items.tolist() == dataset.table("events")["user"].tolist() == names


def test_a_temporary_model_is_pickled_whole_and_removed_with_its_object(visits):
    model = segmill.run(visits, topics=6)
    packed, expected, folder = pickle.dumps(model), model.segments, model.path
    del model
    gc.collect()
    assert not folder.exists()
    assert pickle.loads(packed).save("kept").segments.equals(expected)


def test_the_weekly_steps_and_the_side_tables_take_python_values(model, visits):
    model.label(names={0: "Cooks, keen"}, attributes=pandas.DataFrame({"age": 30}, visits["user"].drop_duplicates()))
    later = model.update(visits[:500].assign(user=lambda own: own["user"] + "x"), decay=0.9)
    assert later.summary["name"][0] == "Cooks, keen"
    assert {own["event"] for own in model.diff(later)["segments"]} == {"kept"}
    assert set(later.users) - set(later.forget(pandas.Series(["u1", "u2"])).users) == {"u1", "u2"}
    halves = [Dataset.read(visits[:900]), Dataset.read(visits[900:])]
    assert Dataset.merge(halves).stats()["cells"] == model.result["dataset"]["cells"]


def test_a_dict_of_lists_and_a_series_are_mappings(visits):
    anchors = {"Cooks": ["recipes.example", "sourdough.example"]}
    model = segmill.run(visits, topics=6, anchors=anchors)
    assert "Cooks" in set(model.summary["name"])
    model.label(names=pandas.Series({3: "Third"}), attributes=dict.fromkeys(visits["user"], 30))
    assert model.summary["name"][3] == "Third" and len(model.table("segment_attributes")) == 6


def test_a_tilde_is_the_home_folder(model, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    assert model.report("~/page.html") == Path("page.html").absolute() and Path("page.html").exists()


def test_a_notebook_gets_the_report_in_a_sandbox(model):
    assert html.escape(Path("out/report.html").read_text()) in model._repr_html_()
    shown = Dataset("out").fit(topics=3)._repr_html_()
    assert shown.count("<") == 2 and "sandbox" in shown and "Audience report" in shown
    assert "6 segments" in str(model)

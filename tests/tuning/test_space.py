import re

import pytest

from automed.errors import InputError
from automed.steps.registry import COMPONENTS, META_LEARNERS
from automed.tuning.space import Range, Space
from automed.tuning.space_files import BUILT_IN_SPACES, load_space


@pytest.mark.parametrize("name", [path.stem for path in BUILT_IN_SPACES.glob("*.yaml")])
def test_built_in_spaces_load_and_survive_being_stored(name):
    space = load_space(name)
    assert Space.model_validate(space.model_dump()) == space


@pytest.mark.parametrize("name", ["default", "thorough"])
@pytest.mark.parametrize("outcome", ["classes", "survival"])
def test_the_joint_space_holds_every_component_and_meta_learner(name, outcome):
    space = load_space(name, outcome)

    def able(components):
        return {name for name, each in components.items() if each.learns(outcome)}

    assert all(able(COMPONENTS[kind]) <= set(space.choices(kind)) for kind in COMPONENTS)
    assert {rule.meta for rule in space.stacks} >= able(META_LEARNERS) - {"best"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("classifier: [svm]\nclasifier: [knn]", "clasifier: unknown key"),
        ("selector: [lasso]", "classifier: Field required"),
        ("classifier: [svn]", "classifier.svn: unknown classifier; choose from logistic"),
        ("classifier: {svm: {c: 1}}", "classifier.svm.c: unknown setting; choose from C"),
        ("classifier: {svm: {C: -1}}", "classifier.svm.C: give numbers"),
        ("classifier: {svm: {C: {low: 5, high: 1}}}", "classifier.svm.C: Value error, low must"),
        ("classifier: {svm: {C: {low: 1, hi: 5}}}", "classifier.svm.C.high"),
        ("classifier: {svm: {frequency: 0}}", "classifier.svm.frequency"),
        ("classifier: {mine: {import: 'nowhere:Model'}}", "classifier.mine.import: cannot be"),
        ("classifier: [svm]\nstacks: [{meta: vote}]", "stacks.0.meta"),
        ("classifier: [svm]\nportfolio: [{classifier: knn}]", "portfolio.0.classifier"),
        ("classifier: [svm]\norder: [scaler]", "order: name each"),
        (
            "classifier: [svm]\nselector: [sfs]\norder: [fences, scaler, resampler, selector]",
            "order: sfs holds out patients",
        ),
        ("classifier: [svm", "is not valid YAML"),
        ("", "top level"),
    ],
)
def test_a_mistake_is_reported_with_its_key(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=f"mine.yaml.*{re.escape(message)}"):
        load_space(tmp_path / "mine.yaml")


def test_numbers_may_be_written_with_exponents():
    space = Space(classifier={"svm": {"C": {"low": "1e-3", "high": "1e3", "log": True}}})
    assert space.classifier["svm"]["C"] == Range(low=0.001, high=1000.0, log=True)


def test_the_space_adapts_to_the_tables_size():
    space = load_space("default").adapted(70_000, 11)
    assert not {"svm", "knn"} & {*space.classifier, *(e["classifier"] for e in space.portfolio)}
    assert space.largest_subset("anova") == 11
    with pytest.raises(InputError, match=r"No classifier .* can run here on 70,000 rows"):
        Space(classifier=["svm"]).adapted(70_000)

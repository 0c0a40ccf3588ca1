import inspect
from pathlib import Path

import pytest
from typer.testing import CliRunner

import automed
from automed import options
from automed.cli.app import app
from automed.errors import InputError
from automed.options import FinetuneOptions, SearchOptions
from automed.options.base import flag

pytestmark = pytest.mark.slow


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.mark.parametrize(
    "command", ["search", "finetune", "reproduce", "predict", "update", "extract", "evaluate"]
)
def test_help_shows_each_option_under_its_title(command):
    shown = invoke(command, "--help").output
    declared = getattr(options, f"{command.title()}Options")
    for title, names in declared.groups().items():
        for name in names:
            heading = "To begin with" if name in declared.first_flags else title
            assert f"  {flag(name)} " in shown.split(f"\n{heading}:\n")[1].split("\n\n")[0]


def test_the_help_of_search_begins_with_ten_flags():
    first = invoke("search", "--help").output.split("\n\n")[2]
    assert first.startswith("To begin with:\n  --dataset")
    assert first.count("\n  --") == 10


@pytest.mark.parametrize(
    "arguments",
    [
        "search --dataset wdbc --target a --target b",
        "search --dataset wdbc --seed=1 --seed 1",
        "predict a b --out c.csv --out d.csv",
        "leaderboard --format csv --format json",
    ],
)
def test_a_flag_of_one_value_is_refused_twice(arguments):
    done = invoke(*arguments.split())
    assert done.exit_code == 2
    assert "is given 2 times, but takes one value" in done.output


def test_flags_override_the_config_file_and_lists_may_be_repeated(tmp_path):
    config = tmp_path / "study.yaml"
    config.write_text("dataset: wdbc\ndry-run: yes\ndrop: [mean*]\n", encoding="utf-8")
    assert "20 features" in invoke("search", "--config", config).output
    dropped = ["--drop", "worst*", "--drop", "*error"]
    assert "10 features" in invoke("search", "--config", config, *dropped).output


def test_a_config_file_is_read_as_flags_are_with_paths_from_its_folder(tmp_path):
    text = "dataset: a.csv\non: id\npositive: no\ngroup: 007\ntrials:\nview: {lab: [crp, hb]}\n"
    (tmp_path / "study.yaml").write_text(text, encoding="utf-8")
    parsed = SearchOptions.parse({"config": tmp_path / "study.yaml"})
    assert parsed.model_dump(exclude_unset=True, exclude={"config"}) == {
        **{"dataset": str(tmp_path / "a.csv"), "on": ("id",), "positive": "no", "group": "007"},
        "view": ("lab=crp,hb",),
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trails: 3", "no option 'trails'. Did you mean trials?"),
        ("trials: 0", "study.yaml: trials: Input should be greater"),
        ("seed: 1\nseed: 2", "'seed' is given twice"),
        ("--trials 3", "a line for each option"),
        ("drop: [a", "not valid YAML"),
    ],
)
def test_a_mistake_in_a_config_file_is_named(tmp_path, text, message):
    (tmp_path / "study.yaml").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        SearchOptions.parse({"config": tmp_path / "study.yaml"})


def test_a_results_folder_holds_the_config_that_repeats_its_search(
    tmp_path, monkeypatch, make_cohort
):
    monkeypatch.chdir(tmp_path)
    make_cohort().to_csv("cohort.csv", index=False)
    given = {"target": "diagnosis", "drop": "noise", "space": "quick", "trials": 2, "folds": 2}
    first = automed.search("cohort.csv", **given, jobs=1, out="study")
    written = (first.path / "summary.json").stat().st_mtime_ns
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    # A folder takes a search only if its data and settings are the same.
    automed.search(config="../study/config.yaml", out="../study", jobs=1)
    assert Path("../study/summary.json").stat().st_mtime_ns == written


@pytest.mark.parametrize(
    ("function", "declared"), [("search", SearchOptions), ("finetune", FinetuneOptions)]
)
def test_python_keywords_are_named_typed_and_documented(function, declared):
    function = getattr(automed, function)
    parameters = inspect.signature(function).parameters
    assert set(parameters) == declared.offered()
    assert parameters["out"].annotation == str | Path | None
    assert all(f"\n{name} : " in function.__doc__ for name in parameters)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"trials": 0}, "`trials`: Input should be"),
        ({"trails": 3}, r"search\(\) has no argument 'trails'"),
        ({"max_features": 3}, "`max_features` needs `space='signature'`"),
        ({"target": "nothing"}, r"no column 'nothing' \(`target`\)"),
    ],
)
def test_errors_in_python_speak_of_arguments(keywords, message):
    with pytest.raises(InputError, match=message):
        automed.search("wdbc", dry_run=True, **keywords)

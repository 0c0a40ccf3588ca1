import inspect
import re

import pytest

import automed

PUBLIC = {
    name: getattr(module, name)
    for module in (automed, automed.selection)
    for name in module.__all__
}


def sections(documented):
    """A NumPy-style docstring's parts, by their headings."""
    _, *rest = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(documented) or "", flags=re.M)
    return dict(zip(rest[::2], rest[1::2], strict=True))


def documented_names(thing, heading):
    return re.findall(r"^(\S.*?)(?: : .*)?$", sections(thing).get(heading, ""), flags=re.M)


def own_methods(thing):
    members = inspect.getmembers(thing, inspect.isfunction)
    return [f for name, f in members if name[0] != "_" and f.__module__.startswith("automed")]


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_documents_its_real_parameters_and_has_an_example(name):
    thing = PUBLIC[name]
    parts = sections(thing)
    assert ">>> " in parts["Examples"]
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return
    assert "Returns" in parts or "Attributes" in parts
    for function in [thing, *own_methods(thing)]:
        if listed := documented_names(function, "Parameters"):
            assert listed == [p for p in inspect.signature(function).parameters if p != "self"]
    if inspect.isclass(thing) and "Parameters" in parts:
        properties = {n for n, v in vars(thing).items() if isinstance(v, property)}
        assert properties <= set(documented_names(thing, "Attributes"))

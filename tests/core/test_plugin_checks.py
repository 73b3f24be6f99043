from pathlib import Path

import pytest

import broken_plugin
import fer3d
from fer3d.testing import Checker, check_component, check_plugin
from fer3d.testing.targets import find_target
from installing import call, register, site_folder

ONE_SUBJECT = """
import fer3d

class One(fer3d.Protocol):
    name = "one"
    subject: str

    def splits(self, records, augment, seed):
        test = [r for r in records if r.subject == self.subject]
        return [fer3d.Split(augment([r for r in records if r not in test]), test)]

@fer3d.hookimpl
def fer3d_protocols():
    return [One]
"""


@pytest.fixture(scope="module")
def checker():
    with Checker(fer3d.Catalog([broken_plugin.__file__])) as checker:
        yield checker


@pytest.fixture
def site(workspace):
    with site_folder(workspace / "site") as folder:
        yield folder


def check(checker, name):
    offers = checker.catalog.offers()
    [cls] = [cls for cls, plugin in offers if cls.name == name and plugin.endswith(".py")]
    return checker.check(cls)


@pytest.mark.parametrize("broken", broken_plugin.BROKEN, ids=lambda cls: cls.name)
def test_a_broken_contract_fails_its_check(checker, broken):
    report = check(checker, broken.name)
    assert broken.caught_by in report.failures, report
    if broken.name not in ("unseeded", "builds_in_place"):
        assert len(report.failures) == 1, report


def test_a_crash_is_reported_with_its_line(checker):
    cause = check(checker, "crashes").failures["types"]
    assert "KeyError: 'chin'" in cause
    assert "broken_plugin.py, line" in cause


def test_a_skip_is_not_a_pass(workspace):
    Path("one.py").write_text(ONE_SUBJECT)
    result = call("plugin", "check")
    assert result.exit_code == 1
    assert "skipped protocol one: it needs subject" in result.output
    with pytest.raises(AssertionError, match="it needs subject"):
        check_plugin("one.py")
    with pytest.raises(fer3d.UserError, match="subjekt: no component"):
        check_plugin("one.py", subjekt="S001")


def test_an_instance_is_checked_with_its_parameters(workspace):
    Path("one.py").write_text(ONE_SUBJECT)
    protocol = fer3d.Catalog(["one.py"]).find("protocol", "one")
    with pytest.raises(AssertionError, match="a test side must give a list"):
        check_component(protocol(subject="nobody"))


def names(target):
    return {offer.component.name for offer in find_target(target)[1]}


def test_a_target_may_be_a_plugin_a_distribution_or_a_component(site):
    (site / "lab_tools.py").write_text(ONE_SUBJECT)
    register(site, "Lab_Kit", lab="lab_tools")
    assert names("lab") == names("lab-kit") == names("one") == {"one"}
    assert names(None) == {"one", *names("fer3d_plugins")}
    with pytest.raises(fer3d.UserError, match="Did you mean 'svm'"):
        names("svn")
    Path("empty").mkdir()
    with pytest.raises(fer3d.UserError, match="holds no plugin"):
        names("empty")


def test_a_plugins_folder_is_found_from_inside_it(site, monkeypatch):
    call("plugin", "new", "mine", "--kind", "protocol")
    monkeypatch.chdir("mine/tests")
    assert names(None) == names("..") == {"mine"}


def test_a_plugin_that_does_not_load_fails(site):
    register(site, "gone", gone="no_such_module")
    result = call("plugin", "check", "gone")
    assert result.exit_code == 1
    assert "FAILED  plugin gone\n    loading: ModuleNotFoundError" in result.output

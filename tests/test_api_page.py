"""The built API page shows what a plugin's author needs."""

import re
import subprocess
import sys

import pytest

import riskset as rs
from manual import ROOT

BASES = [rs.Model, rs.HazardModel, rs.CauseSpecificModel, rs.IncidenceModel, rs.ComposedModel, rs.Regression]


def test_the_api_page_shows_each_method_that_a_plugin_may_write(tmp_path):
    pytest.importorskip("mkdocstrings", reason="The extra `docs` is not installed.")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "--strict", "-q", "-d", tmp_path], cwd=ROOT, check=True)
    headings = set(re.findall(r'<h\d id="(.*?)"', (tmp_path / "api" / "index.html").read_text("utf-8")))
    hooks = {f"riskset.{base.__name__}.{name}" for base in BASES for name in vars(base) if re.match("_[a-z]", name)}
    assert hooks - headings == set()

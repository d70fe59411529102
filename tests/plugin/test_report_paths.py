"""A report replaces only an earlier report or an empty file."""

import json
import os

import pytest

CONTENTS = {
    "chain.csv": "a,b\n1,2\n",
    "baseline.json": '{\n "format": 1,\n "draws": 100,\n "quantities": {}\n}',
    "other.json": '{"passed": true, "results": []}',
    "page.html": "<!DOCTYPE html><title>mcmccheck notes</title>",
    "empty.py": "",
    "empty.txt": "",
}


def read_files(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


@pytest.fixture
def output_directory(project, monkeypatch):
    directory = project.pytester.mkdir("output")
    monkeypatch.chdir(directory)
    project.run("--mcmccheck-json=earlier.json", "--mcmccheck-html=earlier.html")
    for name, content in CONTENTS.items():
        (directory / name).write_text(content)
    (directory / "link.html").symlink_to("chain.csv")
    (directory / "report_link.html").symlink_to("earlier.json")
    (directory / "loop.html").symlink_to("loop.html")
    (directory / "hard_link.html").hardlink_to(directory / "earlier.json")
    (directory / "subdirectory").mkdir()
    os.mkfifo(directory / "fifo")
    return directory


@pytest.mark.parametrize(
    "path",
    [
        *("chain.csv", "baseline.json", "other.json", "page.html", "empty.py", "link.html"),
        *("loop.html", "subdirectory", "fifo", "absent/../chain.csv", "chain.csv/report.html"),
        *("/dev/null", "/dev/stdout"),
    ],
)
def test_another_file_is_a_usage_error_and_nothing_changes(project, output_directory, path):
    expected = read_files(output_directory)
    for arguments in (
        ["--mcmccheck-json=earlier.json", f"--mcmccheck-html={path}"],
        [f"--mcmccheck-json={path}", "--mcmccheck-html=new/report.html"],
    ):
        assert project.run(*arguments).ret == pytest.ExitCode.USAGE_ERROR
        assert read_files(output_directory) == expected


@pytest.mark.parametrize(
    ("json_path", "html_path"),
    [
        ("new", "./new"),
        ("new", "new/report.html"),
        ("earlier.json", "report_link.html"),
        ("earlier.json", "hard_link.html"),
    ],
)
def test_two_reports_cannot_share_a_path(project, output_directory, json_path, html_path):
    expected = read_files(output_directory)
    result = project.run(f"--mcmccheck-json={json_path}", f"--mcmccheck-html={html_path}")
    assert "give each report a path of its own" in result.stderr.str()
    assert read_files(output_directory) == expected


@pytest.mark.parametrize("path", ["earlier.json", "earlier.html", "empty.txt", "report_link.html"])
def test_an_earlier_report_or_an_empty_file_is_replaced(project, output_directory, path):
    project.run(f"--mcmccheck-json={path}", "--mcmccheck-seed=7")
    assert json.loads((output_directory / path).read_text())["seed"] == 7


def test_data_written_during_the_run_is_kept(project):
    project.write(test_a="def test_it(): assert Path('chain.csv').write_text('1,2')")
    result = project.run("--mcmccheck-json=chain.csv")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stdout.fnmatch_lines(["ERROR: --mcmccheck-json would overwrite *chain.csv*"])
    assert (project.pytester.path / "chain.csv").read_text() == "1,2"

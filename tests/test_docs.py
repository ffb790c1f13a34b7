"""The examples in the README and in docs/, run as they stand on a slice of real text."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, corpus_slice, inflate, read_records, shared, write

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# .ci/run runs the scripts, and tests/cluster runs a job on Ray. The benchmarks take too long.
ELSEWHERE = re.compile(r"^(scripts/|python scripts/|pip )(.*\\\n)*.*|.*--executor ray.*", re.MULTILINE)


def examples(page):
    found = re.findall(r"^```(sh|python|toml)\n(.*?)^```|\| `(tokpipe export [^`]*)`", page.read_text(), re.M | re.S)
    found = [example for example in found if "import torch\n" not in example[1]]  # tests/trainers runs those
    return [(kind or "sh", ELSEWHERE.sub("", text or cell).strip()) for kind, text, cell in found]


def follow(page, folder):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for kind, text in examples(page):
        if kind == "toml":
            write(folder / "job.toml", text)
            kind, text = "sh", "tokpipe run job.toml"
        command = ["sh", "-ec", text] if kind == "sh" else [sys.executable, "-c", text]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, f"{text}\n{done.stderr}"


@pytest.fixture(scope="module")
def after_the_readme(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    write(folder / "corpus/slice.jsonl", corpus_slice(150))
    write(folder / "jobs/sources/chat.jsonl", (ROOT / "jobs/sources/chat.jsonl").read_bytes())
    write(folder / "gpt2.json", inflate(shared("tokenizers/gpt2.tokenizer.json.zst")))
    languages = ("eng_Latn", "rus_Cyrl", "tha_Thai")
    flores = [one for one in read_records(shared("parallel/flores200-dev.jsonl.zst")) if one["lang"] in languages]
    write(folder / "flores.jsonl", flores)
    for lang in languages:
        write(folder / f"flores/{lang}.dev", "".join(one["text"] + "\n" for one in flores if one["lang"] == lang))
    write(folder / "job.toml", examples(ROOT / "docs/jobs.md")[0][1])
    follow(PAGES[0], folder)
    return folder


@pytest.mark.parametrize(
    "page", [page for page in PAGES[1:] if any(text for _, text in examples(page))], ids=lambda page: page.name
)
@pytest.mark.slow
def test_examples(page, after_the_readme, tmp_path):
    follow(page, shutil.copytree(after_the_readme, tmp_path / "work"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / (target or page.name)
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_python_files_that_a_page_names_exist(page):
    named = re.findall(r"`(\w+/[\w/]+\.py)`", page.read_text())
    missing = [name for name in named if not (ROOT / name).exists() and not (ROOT / "tokpipe" / name).exists()]
    assert missing == []

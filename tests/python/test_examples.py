"""The examples run on tiny models, and with TERCET_FULL on the published ones that they name."""

import os
import re
import subprocess
import sys

import pytest
from support import BUILD, ROOT, TINY, Gateway, results, tercet

FULL = "TERCET_FULL" in os.environ


def run(name, *arguments):
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    return subprocess.check_output(
        [sys.executable, ROOT / "examples" / name, *arguments], env=environment, text=True
    )


@pytest.mark.parametrize(
    ("name", "tiny", "shape", "answer"),
    [
        (
            "embed.py",
            "bert-classifier",
            r"train was late.\nCost\(seconds",
            r"1.00  The patient.*\n 0.[3-9]\d  Her",
        ),
        (
            "find_names.py",
            "bert-tagger",
            r"\[(PER|LOC)\]",
            r"\[PER\], 54, came to \[LOC\] with .* son \[PER\] agrees",
        ),
        ("search.py", "bert-classifier", r"^(n\d  .*\n){2}$", r"^n2 "),
        ("release.py", "bert-classifier", r"give or take .*\nEpsilon 2.00 of 3 is spent", "POSITIVE: "),
    ],
)
def test_the_packages_examples(name, tiny, shape, answer):
    output = run(name) if FULL else run(name, TINY / tiny)
    assert re.search(shape, output)
    assert not FULL or re.search(answer, output)


def test_the_openai_example():
    model = "HuggingFaceTB/SmolLM2-135M-Instruct" if FULL else TINY / "qwen2"
    with Gateway("--local", "--exact", "--model", model) as gateway:
        output = run("openai_client.py", gateway.url)
    wanted = results(
        "chat", "--clear", "fixed", "--exact", "--model", model, "--max-tokens", 12, text="What is a fever?\n"
    )
    assert output == wanted[0]["text"] + "\n"


def test_a_cmake_project_finds_the_installed_sdk(tmp_path):
    for command in (
        ["--install", BUILD, "--prefix", tmp_path / "prefix"],
        [
            "-G",
            "Ninja",
            "-S",
            tmp_path / "prefix/share/doc/tercet/examples",
            "-B",
            tmp_path / "own",
            f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix",
        ],
        ["--build", tmp_path / "own", "--target", "example-classify"],
    ):
        subprocess.run(["cmake", *command], check=True, stdout=subprocess.DEVNULL)
    output = subprocess.check_output(
        [tmp_path / "own/example-classify", TINY / "bert-classifier", "a"], text=True
    )
    assert (
        output.split()[0]
        == results("classify", "--clear", "float", "--model", TINY / "bert-classifier", "a")[0]["label"]
    )


@pytest.mark.skipif(not (BUILD / "lib/libtercet_kernels.so").exists(), reason="built without CUDA")
def test_a_c_project_finds_the_installed_kernels(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(own C)\nfind_package(Tercet REQUIRED)\n"
        "add_executable(own own.c)\ntarget_link_libraries(own Tercet::kernels)\n"
    )
    (tmp_path / "own.c").write_text(
        "#include <stdio.h>\n#include <tercet/kernels.h>\n"
        'int main(void) { int code = cuda_gemm(0, 1, 1, 0, 0, 0); printf("%d %s", code, '
        "tercet_kernels_last_error()); }\n"
    )
    for command in (
        ["--install", BUILD, "--prefix", tmp_path / "prefix"],
        ["-G", "Ninja", "-S", tmp_path, "-B", tmp_path / "own", f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix"],
        ["--build", tmp_path / "own"],
    ):
        subprocess.run(["cmake", *command], check=True, stdout=subprocess.DEVNULL)
    output = subprocess.check_output(tmp_path / "own/own", text=True)
    assert output == "1 cuda_gemm: M is 0, and must be positive"


def test_every_command_has_an_example():
    pending = [[]]
    while pending:
        words = pending.pop()
        usage = tercet(*words, "--help").stdout
        inner = re.findall(r"^  ([a-z-]+)  ", usage.partition("Subcommands:")[2], re.MULTILINE)
        pending += [[*words, each] for each in inner]
        assert inner or f"tercet {' '.join(words)}" in usage.partition("Example:")[2]

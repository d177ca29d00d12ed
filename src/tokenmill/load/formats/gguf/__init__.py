"""Read the tokenizer in a GGUF file: as llama.cpp runs it or, with `follow="transformers"`, as that converts it."""

from __future__ import annotations

from tokenmill.load.builder import Builder
from tokenmill.load.checks import BadFile, in_file
from tokenmill.load.formats.gguf import converted, llama_cpp
from tokenmill.load.formats.gguf.metadata import read_metadata
from tokenmill.load.formats.gguf.vocabulary import merge_place, read_vocabulary
from tokenmill.load.vocabulary import check_merges
from tokenmill.spec import Spec
from tokenmill.spec.models import BPE


def read(builder: Builder, name: str) -> Spec:
    path = builder.config.path = builder.folder.files[name]
    with in_file(path):
        try:
            with open(path, "rb") as file:
                vocabulary = read_vocabulary(read_metadata(file.read)[0])
        except OSError as error:
            raise BadFile(error.strerror) from error
        build = converted.build if builder.follow == "transformers" else llama_cpp.build
        spec = build(builder, vocabulary)
        if builder.checks_merges and isinstance(spec.model, BPE):
            check_merges(spec.model, merge_place)
    builder.apply_class()
    return spec

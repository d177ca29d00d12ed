"""tokenizer.json's components to and from the Spec's dataclasses, driven by their fields."""

from __future__ import annotations

import base64
import binascii
import dataclasses
import functools
from collections.abc import Callable, Sequence
from types import UnionType
from typing import Any, Literal, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

from tokenmill.load.checks import BadFile, Unsupported, checked_id, checked_text, checked_token, short_repr, wrong_type
from tokenmill.load.limits import MAX_COMPONENTS
from tokenmill.spec.decoders import Decoder
from tokenmill.spec.models import Sampling
from tokenmill.spec.normalizers import JsonNormalizer, UnicodeForm
from tokenmill.spec.patterns import Pattern
from tokenmill.spec.post_processors import PostProcessor, SequenceSlot, SpecialSlot, TemplateProcessing
from tokenmill.spec.pre_tokenizers import PreTokenizer

T = TypeVar("T")


class Stage(NamedTuple):
    key: str  # in tokenizer.json
    members_key: str  # in a Sequence
    classes: dict[str, Any]


def _stage(key: str, members_key: str, union: object) -> Stage:
    return Stage(key, members_key, {cls.__name__: cls for cls in get_args(union) if cls is not UnicodeForm})


NORMALIZER = _stage("normalizer", "normalizers", JsonNormalizer)
PRE_TOKENIZER = _stage("pre_tokenizer", "pretokenizers", PreTokenizer)
POST_PROCESSOR = _stage("post_processor", "processors", PostProcessor)
DECODER = _stage("decoder", "decoders", Decoder)

# Fields that tokenizer.json has no place for. They are written only when set, and tokenizers ignores them.
EXTENSIONS = frozenset(
    {
        *("longest_match", "protected", "unmatched_ids", "sampling", "seed", "tied_tokens"),
        *("merges_in_rounds", "single_precision", "omits_repeats"),
    }
)
_JSON_KEYS = {"charsmap": "precompiled_charsmap"}
_UNICODE_FORMS = ("NFC", "NFD", "NFKC", "NFKD")
_ONE_CHARACTER = {("Metaspace", "replacement"), ("CharDelimiterSplit", "delimiter"), ("Strip", "content")}
_field_types: Callable[[Any], dict[str, Any]] = functools.cache(get_type_hints)


def read_stage(stage: Stage, data: object, extensions: bool = False, place: str | None = None) -> tuple[Any, ...]:
    """A stage's components, with every Sequence flattened."""
    if data is None and place is None:
        return ()
    place = place or stage.key
    if not isinstance(data, dict):
        raise wrong_type(place, "an object", data)
    kind = _kind(stage, data, place)
    if kind == "Sequence":
        place = f"{place}.{stage.members_key}"
        members = data.get(stage.members_key)
        if not isinstance(members, list):
            raise wrong_type(place, "a list", members)
        components: tuple[Any, ...] = ()
        for index, member in enumerate(members):
            components += read_stage(stage, member, extensions, f"{place}[{index}]")
            if max(len(members), len(components)) > MAX_COMPONENTS:
                raise BadFile(f"{place} has too many components; the limit is {MAX_COMPONENTS}")
        return components
    if stage is NORMALIZER and kind in _UNICODE_FORMS:
        return (read_fields(UnicodeForm, {"form": kind}, place),)
    if kind not in stage.classes:
        raise Unsupported(f"{place} has the unknown type {short_repr(kind)}")
    if kind == "TemplateProcessing":
        return (_read_template(data, place, extensions),)
    if kind == "Metaspace" and data.get("add_prefix_space") is False:
        if data.get("prepend_scheme", "never") != "never":
            raise BadFile(f"{place}: add_prefix_space contradicts prepend_scheme")
        data = {**data, "prepend_scheme": "never"}
    if kind == "FixedLength" and data.get("length") == 0:
        raise wrong_type(f"{place}.length", "at least 1", 0)
    return (read_fields(stage.classes[kind], data, place, extensions),)


def _kind(stage: Stage, data: dict[str, Any], place: str) -> str:
    if stage is POST_PROCESSOR and "sep" in data and "cls" in data:
        # tokenizers tells these two apart by their fields, whatever the type says.
        return "RobertaProcessing" if "trim_offsets" in data and "add_prefix_space" in data else "BertProcessing"
    if "type" in data:
        return checked_text(data["type"], f"{place}.type")
    if stage.members_key in data:
        return "Sequence"
    for kind, cls in stage.classes.items():  # The oldest files name no types.
        keys = {_JSON_KEYS.get(name, name) for name in _field_types(cls)} - EXTENSIONS
        if keys and keys - {"strip_accents", "use_regex"} <= data.keys():
            return kind
    raise BadFile(f"{place} has no type")


def read_fields(cls: type[T], data: dict[str, Any], place: str, extensions: bool = False, **ready: Any) -> T:
    """An instance of the dataclass `cls`, from `ready` and the like-named keys of `data`."""
    for field in dataclasses.fields(cls):  # type: ignore[arg-type]
        key = _JSON_KEYS.get(field.name, field.name)
        if field.name in ready or (key in EXTENSIONS and not extensions):
            continue
        if key in data:
            ready[field.name] = value = _read_value(_field_types(cls)[field.name], data[key], f"{place}.{key}")
            if (cls.__name__, key) in _ONE_CHARACTER and len(value) != 1:
                raise wrong_type(f"{place}.{key}", "one character", value)
        elif field.default is dataclasses.MISSING:
            raise BadFile(f"{place} has no {key}")
    return cls(**ready)


def _read_value(hint: Any, value: Any, place: str) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is UnionType:
        return None if value is None else _read_value(arguments[0], value, place)
    if origin is Literal:
        if value not in arguments:
            raise wrong_type(place, f"one of {', '.join(arguments)}", value)
        return value
    if origin in (tuple, frozenset):
        fixed = origin is tuple and arguments[-1] is not ...
        if not isinstance(value, list | tuple) or (fixed and len(value) != len(arguments)):
            raise wrong_type(place, f"a list of {len(arguments)}" if fixed else "a list", value)
        return origin(_read_value(arguments[i if fixed else 0], item, f"{place}[{i}]") for i, item in enumerate(value))
    if hint is Pattern:
        if not isinstance(value, dict) or list(value) not in (["String"], ["Regex"]):
            raise wrong_type(place, '{"String": ...} or {"Regex": ...}', value)
        if "Regex" in value:  # The regex compiler limits its size, so MAX_TOKEN_LENGTH does not apply.
            return Pattern(checked_text(value["Regex"], place), is_regex=True)
        return Pattern(checked_token(value["String"], place))
    if hint is Sampling:
        if not isinstance(value, dict):
            raise wrong_type(place, "an object", value)
        return read_fields(hint, value, place, extensions=True)
    return _read_scalar(hint, value, place)


def _read_scalar(hint: type, value: Any, place: str) -> Any:
    if hint is str:
        return checked_token(value, place)
    if hint is bytes:
        try:
            return base64.b64decode(checked_text(value, place).encode(), validate=True)
        except binascii.Error:
            raise wrong_type(place, "base64", value) from None
    if hint is bool and not isinstance(value, bool):
        raise wrong_type(place, "true or false", value)
    if hint is float and type(value) not in (int, float):
        raise wrong_type(place, "a number", value)
    if hint is int:
        if not place.endswith((".seed", ".nbest_size", ".max_input_chars_per_word")):
            return checked_id(value, place)
        if type(value) is not int or not (-(1 << 31) if place.endswith("size") else 0) <= value < 1 << 64:
            raise wrong_type(place, "a whole number", value)
    return value


def _read_template(data: dict[str, Any], place: str, extensions: bool) -> TemplateProcessing:
    rows = data.get("special_tokens", {})
    if not isinstance(rows, dict):
        raise wrong_type(f"{place}.special_tokens", "an object", rows)

    def slot(item: Any, at: str) -> Any:
        if isinstance(item, dict) and isinstance(item.get("Sequence"), dict):
            return read_fields(SequenceSlot, item["Sequence"], at)
        if not isinstance(item, dict) or not isinstance(item.get("SpecialToken"), dict):
            raise wrong_type(at, "a Sequence or a SpecialToken", item)
        name = checked_text(item["SpecialToken"].get("id"), f"{at}.id")
        if not isinstance(rows.get(name), dict):
            raise BadFile(f"{at} names {short_repr(name)}, which special_tokens lacks")
        special = read_fields(SpecialSlot, {**rows[name], **item["SpecialToken"]}, at)
        if len(special.ids) != len(special.tokens):
            raise BadFile(f"{at}: {short_repr(name)} has different numbers of ids and tokens")
        return special

    def slots(key: str) -> tuple[Any, ...]:
        if not isinstance(data.get(key), list):
            raise wrong_type(f"{place}.{key}", "a list", data.get(key))
        return tuple(slot(item, f"{place}.{key}[{index}]") for index, item in enumerate(data[key]))

    template = read_fields(TemplateProcessing, data, place, extensions, single=slots("single"), pair=slots("pair"))
    if any(isinstance(slot, SequenceSlot) and slot.id == "B" for slot in template.single):
        raise BadFile(f"{place}.single uses the second sequence")
    return template


def write_stage(stage: Stage, components: Sequence[Any]) -> dict[str, Any]:
    members = [write_component(component) for component in components]
    return members[0] if len(members) == 1 else {"type": "Sequence", stage.members_key: members}


def write_component(component: Any, **ready: Any) -> dict[str, Any]:
    if isinstance(component, UnicodeForm):
        return {"type": component.form}
    data: dict[str, Any] = {"type": type(component).__name__}
    for field in dataclasses.fields(component):
        value = getattr(component, field.name)
        if field.name not in ready and not (field.name in EXTENSIONS and value == field.default):
            data[_JSON_KEYS.get(field.name, field.name)] = _write_value(value)
    if isinstance(component, TemplateProcessing):
        data["special_tokens"] = {
            slot.id: {"id": slot.id, "ids": list(slot.ids), "tokens": list(slot.tokens)}
            for slot in component.single + component.pair
            if isinstance(slot, SpecialSlot)
        }
    return data | ready


def _write_value(value: Any) -> Any:
    if isinstance(value, Pattern):
        return {"Regex" if value.is_regex else "String": value.text}
    if isinstance(value, SequenceSlot | SpecialSlot):
        kind = "Sequence" if isinstance(value, SequenceSlot) else "SpecialToken"
        return {kind: {"id": value.id, "type_id": value.type_id}}
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, frozenset):
        return sorted(value)
    if isinstance(value, tuple):
        return [_write_value(item) for item in value]
    return vars(value).copy() if isinstance(value, Sampling) else value

"""XML, as JSON rows. An attribute is the field `@name`, and namespace prefixes are left out."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

from vault_assets.archive.unpacking import BROKEN_PACKING, unpacked
from vault_assets.intake.readers.json import MAX_DOCUMENT_BYTES, Document, json_rows
from vault_assets.intake.readers.raw import RawFile, Request, advice, header_score
from vault_assets.model.errors import Unreadable, some

MAX_DEPTH = 100


def read_xml(path: Path, request: Request) -> RawFile:
    [(root, top)] = _parse(path, request).items()
    top = top if isinstance(top, dict) else {}
    if given := request.format.records:
        steps = given.replace("/", ".").strip(".").split(".")
        steps = steps[1:] if steps[0] == root and root not in top else steps
    else:
        steps = _path_of_rows(top, request)
    beside = _fields({name: value for name, value in top.items() if [name] != steps[:1]})
    return json_rows(_records(top, steps), path, request, top=beside | {root: beside})


def _parse(path: Path, request: Request) -> Document:
    """xmltodict refuses a document that declares entities, and so never reads another file or an address."""
    import xmltodict

    def without_prefix(ancestors: list[Any], name: str, value: Any) -> tuple[str, Any] | None:
        if len(ancestors) > MAX_DEPTH:
            raise Unreadable(f"it is nested deeper than the limit of {MAX_DEPTH} levels")
        if ":" in name and not name.startswith("@xmlns"):
            return "@" * name.startswith("@") + name.rpartition(":")[2], value
        return None if name.startswith("@xmlns") else (name, value)

    try:
        with path.open("rb") as file, unpacked(file, request.name) as content:
            text = content.read(MAX_DOCUMENT_BYTES + 1)
        if len(text) > MAX_DOCUMENT_BYTES:
            raise Unreadable(f"an XML document is larger than the limit of {MAX_DOCUMENT_BYTES:,} bytes")
        if not text.strip() and request.may_be_empty:
            return {"": None}
        is_set = "encoding" in request.format.model_fields_set
        return xmltodict.parse(text.decode(request.format.encoding) if is_set else text, postprocessor=without_prefix)
    except ExpatError as error:
        raise Unreadable("it is not well-formed XML; is the file cut off?", error.lineno) from None
    except (ValueError, LookupError) as error:
        cause = "it declares entities, which are never resolved" if "entities" in str(error) else None
        raise Unreadable(cause or f"its encoding is not known; {advice('`encoding`')}") from None
    except BROKEN_PACKING:
        raise Unreadable("its compressed data is broken or cut off") from None


def _fields(record: Any) -> Document:
    """A child with attributes, such as a price with its currency, gives the fields `price` and `price.@currency`."""
    if not isinstance(record, dict):
        return {"#text": record}
    fields = {}
    for name, child in record.items():
        if not isinstance(child, dict):
            fields[name] = child
        elif all(key[0] in "@#" for key in child):
            fields[name] = child.get("#text")
            fields |= {f"{name}.{key}": value for key, value in child.items() if key[0] == "@"}
        else:
            fields[name] = _fields(child)
    return fields


def _children(element: Any, name: str) -> list[Any]:
    """XML does not show whether an element that stands alone could be repeated."""
    found = element.get(name, []) if isinstance(element, dict) else []
    return found if isinstance(found, list) else [found]


def _records(top: Document, steps: list[str]) -> Iterator[Document]:
    """An element with no children is a quiet day's. One with only other children shows that the path is wrong."""
    elements: list[Any] = [top]
    for step in steps:
        names = {name for each in elements if isinstance(each, dict) for name in each if name[0] not in "@#"}
        if names and step not in names and any(_has_elements(each) for each in elements):
            raise Unreadable(f"it has no element {step!r} there, but {some(names)}; {advice('`records`')}")
        elements = [child for element in elements for child in _children(element, step)]
    return (_fields(element) for element in elements if element)


def _has_elements(element: Any) -> bool:
    """Whether a child could be a record, as opposed to a plain value such as a count."""
    return isinstance(element, dict) and any(isinstance(child, dict | list) for child in element.values())


def _paths(element: Document, above: tuple[str, ...] = ()) -> Iterator[tuple[list[str], list[Any]]]:
    """Each path to elements with fields, as the first of each kind shows it, with the elements there."""
    for name in element:
        if (children := _children(element, name)) and isinstance(children[0], dict):
            yield [*above, name], children
            yield from _paths(children[0], (*above, name))


def _path_of_rows(top: Document, request: Request) -> list[str]:
    """The elements that have most of the declared columns; with none declared, the outermost that are repeated."""
    found = list(_paths(top))
    if request.types:
        scores = [header_score(list(_fields(elements[0])), request) for _, elements in found]
        if header_score(list(_fields(top)), request) > max(scores, default=0):
            return []
    else:
        repeated = any(len(elements) > 1 for _, elements in found)
        scores = [(len(elements) > 1 or not repeated) * (MAX_DEPTH - len(steps)) for steps, elements in found]
    best = [steps for (steps, _), score in zip(found, scores, strict=True) if score == max(scores)]
    if len(best) > 1:
        paths = some([".".join(steps) for steps in best])
        raise Unreadable(f"the elements {paths} could each be the rows; {advice('`records`')}")
    return best[0] if best else [""]

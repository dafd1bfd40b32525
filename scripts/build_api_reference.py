"""Generate the HTML API reference from the docstrings, into build/api.

    python scripts/build_api_reference.py

This requires pdoc, which the `test` extra installs.
"""

import inspect
import re
import shutil
import sys

import pdoc.doc
import pdoc.render
from environment import ROOT

import dask_graphon as dg
from dask_graphon.estimators.new_nodes import NewNodes
from dask_graphon.link.explanation import Explanation

OUTPUT_DIRECTORY = ROOT / "build" / "api"
RESULT_CLASSES = [NewNodes, Explanation]  # Public methods return these, but they are not exported.
SCIKIT_LEARN_ROUTING_METHOD = re.compile(r"set_\w+_request")


def expose_public_names():
    """Resolve the lazy imports, which pdoc would read unresolved, and add the result classes."""
    for name in dg.__all__:
        setattr(dg, name, getattr(dg, name))
    for result_class in RESULT_CLASSES:
        setattr(dg, result_class.__name__, result_class)
        dg.__all__.append(result_class.__name__)


def include_inherited_members(class_documentation):
    """Show inherited members as the class's own, because the base classes have no page.

    Members from other packages, and attributes without a docstring, are left out.
    """
    members = []
    for member in class_documentation.members.values():
        module_name, _ = member.taken_from
        is_from_package = module_name.startswith(dg.__name__)
        is_generated = SCIKIT_LEARN_ROUTING_METHOD.fullmatch(member.name)
        if is_from_package and not is_generated and (member.docstring or member.name == "__init__"):
            member.taken_from = (member.modulename, member.qualname)
            members.append(member)
    class_documentation.members = {member.name: member for member in members}
    class_documentation.own_members = members


def main():
    expose_public_names()
    pdoc.render.configure(docformat="numpy", show_source=False)
    modules = {module.__name__: pdoc.doc.Module(module) for module in (dg, dg.plot)}
    package = modules[dg.__name__]
    for name in dg.__all__:
        if inspect.ismodule(getattr(dg, name)):
            continue
        if name not in package.members:
            sys.exit(f"The API reference has no entry for dask_graphon.{name}.")
        if isinstance(package.members[name], pdoc.doc.Class):
            include_inherited_members(package.members[name])

    pages = {
        f"{name.replace('.', '/')}.html": pdoc.render.html_module(module, modules)
        for name, module in modules.items()
    }
    pages["index.html"] = pdoc.render.html_index(modules)
    pages["search.js"] = pdoc.render.search_index(modules)
    shutil.rmtree(OUTPUT_DIRECTORY, ignore_errors=True)
    for relative_path, content in pages.items():
        path = OUTPUT_DIRECTORY / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding="utf-8")
    print(f"Wrote {OUTPUT_DIRECTORY / 'index.html'}")


if __name__ == "__main__":
    main()

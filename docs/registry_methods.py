"""A Griffe extension for the API reference, which reads the source and so cannot see `Registry`'s methods."""

from typing import Any

import griffe


class RegistryMethods(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, **_: Any) -> None:
        """Each `check = _method(checking.check)` becomes that function, without its parameter `state`."""
        registry = pkg["registry.registry.Registry"]
        for name, member in list(registry.attributes.items()):
            if isinstance(member.value, griffe.ExprCall) and str(member.value.function) == "_method":
                function = pkg.modules_collection[member.value.arguments[0].canonical_path]
                parameters = griffe.Parameters(*list(function.parameters)[1:])
                method = griffe.Function(
                    name,
                    parameters=parameters,
                    returns=function.returns,
                    docstring=function.docstring,
                    lineno=member.lineno,
                )
                registry.set_member(name, method)

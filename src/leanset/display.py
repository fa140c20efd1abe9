"""Results that show as a short table, in a notebook and at the prompt."""

from html import escape

from msgspec import Struct


class Displayed(Struct, frozen=True):
    def facts(self) -> dict[str, str]:
        raise NotImplementedError

    def __repr__(self) -> str:
        width = max(map(len, facts := self.facts()))
        lines = (f"  {name:{width}}  {value}" for name, value in facts.items())
        return "\n".join([type(self).__name__, *lines])

    def _repr_html_(self) -> str:
        cell = '<{0} style="text-align: left">{1}</{0}>'.format
        rows = (
            cell("th", escape(name)) + cell("td", escape(v)) for name, v in self.facts().items()
        )
        return f"<table><tr>{'</tr><tr>'.join(rows)}</tr></table>"

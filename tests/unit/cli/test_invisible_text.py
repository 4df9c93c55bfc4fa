"""Characters that would let a name hide a part of itself, or show it backwards."""

import pytest

from trueup.text import printable
from trueup.ui.rendering import templates


@pytest.mark.parametrize("hidden", ["\x1b", "\u202e", "\u2060", "\ufeff", "\u061c"])
def test_the_page_spells_out_what_the_command_does(hidden):
    shown = templates().from_string("{{ text }}").render(text=f"a{hidden}b\n\tc")
    assert shown == printable(f"a{hidden}b") + "\n\tc"
    assert hidden not in shown

"""Named conformance checks for every kind of part.

In pytest::

    @pytest.mark.parametrize("check", checks_for(MyCover), ids=str)
    def test_conforms(check):
        check(MyCover())
"""

from covering_core.testing.checks import Check, ConformanceError, checks_for

__all__ = ["Check", "ConformanceError", "checks_for"]

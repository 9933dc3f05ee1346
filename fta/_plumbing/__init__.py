"""What every package of fuzzy-tiling needs, and that has nothing to do with tiles or steps.

It is for those packages alone, and may change in any release. It does not import `fta`, because the conformance suite
uses it while a user's module has that name.
"""

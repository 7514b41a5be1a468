"""``info``."""

from covering_core.cli.options import Json, ModelPath
from covering_core.cli.terminal import say_json, say_table
from covering_core.errors import listing


def info(model_path: ModelPath, as_json: Json = False) -> None:
    """Describe a saved model."""
    from covering_core.evaluation import tree_size
    from covering_core.storage.model_file import load_model

    model = load_model(model_path)
    encoder, members = model.encoder, model.committee.members
    regions, height = tree_size(model)
    facts = {
        "rows": int(model.origin.class_rows.sum()),
        "features": list(encoder.names),
        "text_features": [
            name for name, text in zip(encoder.names, encoder.is_text, strict=True) if text
        ],
        "target": model.origin.target,
        "classes": model.classes.tolist(),
        "class_rows": model.origin.class_rows.tolist(),
        **model.recipe.specs(),
        "seed": model.origin.seed,
        "views": len(members),
        "regions": regions,
        "height": height,
        "conflicts": min(member.tree.conflicts() for member in members),
    }
    if as_json:
        return say_json(facts)
    say_table([(key.replace("_", " "), _shown(value)) for key, value in facts.items()], left=2)


def _shown(value: object) -> str:
    if isinstance(value, list):
        return listing(value) or "-"
    if isinstance(value, float):
        return f"{value:,.1f}".removesuffix(".0")
    return "-" if value is None else str(value)

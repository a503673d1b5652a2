"""The API's operations. Each module has a `router` and the schemas of its own routes."""

#: In matching order. `/venues/{venue:id}` matches any suffix, so its sub-resources come before it.
ROUTE_MODULES = (
    "topics",
    "prompts",
    "reports",
    "venues",
    "events",
    "imports",
    "digest",
    "themes",
    "alerts",
    "classifier",
    "export",
    "operations",
)

"""Move inspections into `jobs`, merge the three tables of workers, and update old job records."""

import sqlalchemy as sa
from alembic import op

from dyme_adapters.canonical import canonical_json, digest_of

revision = "0009"
down_revision = "0008"
BATCH = 1000
DEFAULTS = {
    "negative_prompt": "",
    "n": 1,
    "format": "png",
    "erase": [],
    "weighted": False,
    "loras": [],
}
"""A request's defaults at this revision. Every other field's default is null."""


def upgrade() -> None:
    tx = op.get_bind()
    op.add_column("jobs", sa.Column("kind", sa.Text, nullable=False, server_default="generate"))
    op.alter_column("jobs", "model", new_column_name="needs")
    op.drop_index("jobs_by_turn")
    op.create_index("jobs_by_turn", "jobs", ["status", "kind", "turn", "created_at"])
    old = sa.MetaData()
    old.reflect(tx)
    _update_generations(tx, old.tables["jobs"])

    # The last workers' capabilities are what a fleet at zero workers goes by. A record of 0.1.0
    # lacks its guard, so it is dropped. A trainer's lease lasts seconds, and is taken again.
    rows = [
        ("generate", row.id, row.ability, row.alive_until)
        for row in tx.execute(old.tables["workers"].select())
        if row.ability["value"].get("guard")
    ]
    if "inspections" in old.tables:  # 0.1.0 had none.
        _move_inspections(tx, old.tables["inspections"], old.tables["jobs"])
        rows += [
            ("inspect", row.id, _record(sees=row.sees, enforces=row.enforces), row.alive_until)
            for row in tx.execute(old.tables["inspection_workers"].select())
        ]
    for name in ("inspections", "inspection_workers", "trainers", "workers"):
        op.drop_table(name, if_exists=True)
    workers = op.create_table(
        "workers",
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("capabilities", sa.JSON, nullable=False),
        sa.Column("alive_until", sa.DateTime(timezone=True), nullable=False),
    )
    for row in rows:
        tx.execute(workers.insert().values(row))


def _record(**value: object) -> dict[str, object]:
    return {"format": 1, "value": value}


def _update_generations(tx: sa.Connection, jobs: sa.Table) -> None:
    """Give each result of 0.1.0 an empty extent, and digest each idempotent request the new way."""
    batch, last = jobs.select().order_by(jobs.c.id).limit(BATCH), ""
    while rows := tx.execute(batch.where(jobs.c.id > last)).all():
        for row in rows:
            last, this = row.id, jobs.update().filter_by(id=row.id)
            if row.result and not row.result["value"].get("extent"):
                tx.execute(this.values(result=_record(**row.result["value"] | {"extent": {}})))
            if row.idempotency_key:
                tx.execute(this.values(body_digest=_digest(row.request["value"], row.body_digest)))


def _digest(request: dict[str, object], old_digest: str) -> str:
    """The digest of a request's non-default fields, as the caller sent them."""
    hashed = {k: v for k, v in request.items() if v or k not in ("weighted", "loras", "edit")}
    if digest_of(canonical_json(_record(**hashed)).encode()) != old_digest:
        request = request | {"seed": None}  # The caller gave no seed, and the server drew this one.
    given = {name: value for name, value in request.items() if value != DEFAULTS.get(name)}
    return digest_of(canonical_json(given).encode())


def _move_inspections(tx: sa.Connection, inspections: sa.Table, jobs: sa.Table) -> None:
    """Make each inspection a job. A failed one is cancelled, so that the next fetch asks again."""
    statuses = {"queued": "queued", "running": "queued", "done": "succeeded", "failed": "cancelled"}
    for row in tx.execute(inspections.select()).all():
        uploaded, status = row.key.startswith("checks/"), statuses[row.status]
        job = {
            "id": row.key.rpartition("/")[0] if uploaded else f"looks/{row.key}",
            "kind": "inspect",
            "tenant": row.tenant,
            "request": _record(subject=row.subject, key=row.key, tenant=row.tenant),
            "needs": "judge" if row.subject == "picture" else None,
            "status": status,
            "created_at": row.changed_at,
            "ended_at": None if status == "queued" else row.changed_at,
            "result": row.findings if status == "succeeded" else sa.null(),
        }
        job |= dict.fromkeys(("key_id", "request_id", "body_digest", "link_secret"), "")
        tx.execute(jobs.insert().values(turn=0, attempt=0, deliveries=0, **job))

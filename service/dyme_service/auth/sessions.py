"""The web console's sessions. The cookie is a random token, and only its hash is stored."""

import hmac
import secrets
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import delete, insert, select

from dyme_service.auth.actor import Actor
from dyme_service.auth.keys import CONFIGURED_ADMIN, Keys
from dyme_service.db.database import Database, now
from dyme_service.db.tables import sessions
from dyme_service.errors import Unauthenticated

SESSION_LIFETIME = timedelta(hours=12)
ENDED = "Your session has ended. Sign in again."


@dataclass(frozen=True)
class Sessions:
    """Starts, checks and ends the console's sessions."""

    database: Database
    keys: Keys
    admin_key: str | None

    def start(self, actor: Actor) -> str:
        token = secrets.token_urlsafe(32)
        row = {"digest": _digest(token), "key_id": actor.id, "seal": self._seal(token, actor.id)}
        with self.database.write() as tx:
            moment = now(tx)
            tx.execute(delete(sessions).where(sessions.c.expires_at <= moment))
            tx.execute(insert(sessions).values(expires_at=moment + SESSION_LIFETIME, **row))
        return token

    def actor(self, token: str) -> Actor:
        """Return the caller with this session token. Revoking their key ends the session too."""
        query = select(sessions).filter_by(digest=_digest(token))
        with self.database.read() as tx:
            session = tx.execute(query.where(sessions.c.expires_at > now(tx))).first()
        if session is None or session.seal != self._seal(token, session.key_id):
            raise Unauthenticated(ENDED)
        return self.keys.actor(session.key_id)

    def end(self, token: str) -> None:
        with self.database.write() as tx:
            tx.execute(delete(sessions).filter_by(digest=_digest(token)))

    def _seal(self, token: str, key_id: str) -> str:
        """Bind a session to the value of `--admin-key`, so that changing it ends the session."""
        secret = self.admin_key if key_id == CONFIGURED_ADMIN.id else ""
        return _derived(token, f"seal:{secret}")


def form_token(token: str) -> str:
    """Derive a session's CSRF token, which each console form must send back."""
    return _derived(token, "form")


def _digest(token: str) -> str:
    return _derived(token, "session")


def _derived(token: str, purpose: str) -> str:
    return hmac.new(token.encode(), purpose.encode(), "sha256").hexdigest()

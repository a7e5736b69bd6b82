"""The one-use links that sign in to the desk."""

from sqlalchemy import Engine

from storage.access.sign_ins import issue_link
from storage.database import transact

SIGN_IN_PATH = "/sign-in"


def sign_in_link(engine: Engine, web_url: str) -> str:
    return f"{web_url}{SIGN_IN_PATH}?code={transact(engine, issue_link)}"

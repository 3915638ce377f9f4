"""The back end that the settings choose."""

from typing import TYPE_CHECKING

from bosal.engine.config import Config
from bosal.engine.memory.database import Database
from bosal.engine.memory.local import Local
from bosal.engine.memory.owner import owner_of
from bosal.engine.records.memory import STORE

if TYPE_CHECKING:
    from bosal.engine.memory.service import Service


def local_store(config: Config, guest: str) -> Local:
    return Local(Database(config.places.data / STORE), owner_of(config, guest))


def backend_of(config: Config, guest: str) -> "Local | Service":
    local = local_store(config, guest)
    if not config.settings.memory.url:
        return local
    from bosal.engine.memory.service import Service

    return Service(config, local.database, local.owner)

from typing import Annotated, Literal

from fastapi import Query, Response
from pydantic import Field

from app.api import asset_rows, uploads
from app.api.access import ADMIN, Caller, Reader, Stethos
from app.api.downloads import attachment
from app.api.fields import In
from app.api.routing import new_router
from app.work import assets, sheets

router = new_router("Machines")

_FORMATS = {
    "csv": (sheets.to_csv, "text/csv"),
    "xlsx": (sheets.to_xlsx, "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
}


class ImportOptions(In):
    preview: bool = Field(False, description="Only say what would change")


class ExportOptions(In):
    format: Literal["csv", "xlsx"] = "csv"


@router.post("/admin/assets", dependencies=ADMIN, openapi_extra=uploads.DOCUMENTED)
def import_assets(
    service: Stethos, caller: Caller, options: Annotated[ImportOptions, Query()], upload: uploads.OneUpload
) -> assets.Outcome:
    """A CSV or XLSX file with a row for each section. If any row is bad, `rows` names each, and nothing changes."""
    upload.file.seek(0)
    return assets.apply(service, caller, asset_rows.read(upload.file.read(sheets.MOST_BYTES + 1)), options.preview)


@router.get("/admin/assets", dependencies=ADMIN, response_class=Response)
def export_assets(db: Reader, options: Annotated[ExportOptions, Query()]) -> Response:
    """The plant as an asset list, which is also the template for one."""
    write, media_type = _FORMATS[options.format]
    return Response(write(assets.export(db)), headers=attachment(f"assets.{options.format}"), media_type=media_type)

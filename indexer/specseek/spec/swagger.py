"""Reads what Swagger 2.0 writes differently from OpenAPI 3. The same API gives the same operations in both."""

from msgspec.structs import replace

from specseek.spec.model import Body, Content, Encoding, Parameter, Server
from specseek.spec.openapi import FORMS, OpenApiReader, by_preference
from specseek.spec.raw import Raw, flag, table, text, texts
from specseek.spec.schema import Schema
from specseek.spec.schema_repairs import names_a_file
from specseek.spec.urls import is_url, origin_of
from specseek.spec.wire import MULTIPART, bare_type

_FILES = ("file", "__file")
_JSON = ("application/json",)
_DELIMITED = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}


class SwaggerReader(OpenApiReader):
    def _written_schemes(self) -> Raw:
        return self._entries(self.root.get("securityDefinitions"))

    def _servers(self, holder: Raw) -> tuple[Server, ...]:
        written_scheme, _, host = text(self.root.get("host")).strip().rstrip("/").rpartition("://")
        base_path = f"/{text(self.root.get('basePath')).strip('/')}".rstrip("/")
        if not host:
            return (Server(base_path),) if base_path else ()
        location = self.documents.source.location
        schemes = [scheme.lower() for scheme in texts(holder.get("schemes")) if scheme.lower() in ("http", "https")]
        schemes = schemes or [written_scheme or (location.partition(":")[0] if is_url(location) else "https")]
        # Prefer the scheme over which the spec was fetched, which is known to work. Then prefer HTTPS.
        schemes.sort(key=lambda scheme: (origin_of(f"{scheme}://{host}") != origin_of(location), scheme != "https"))
        return tuple(Server(f"{scheme}://{host}{base_path}") for scheme in schemes)

    def _operation_servers(self, raw: Raw, item: Raw) -> tuple[Server, ...]:
        return self._servers(raw) if raw.get("schemes") else self.servers

    def _parameter(self, raw: Raw, header_name: str | None = None) -> Parameter | None:
        return None if _location(raw) in ("body", "formdata") else super()._parameter(raw, header_name)

    def _style(self, raw: Raw, location: str) -> tuple[str, bool]:
        style, explode = super()._style({}, location)
        written = text(raw.get("collectionFormat"))
        if raw.get("type") != "array" or written == "multi":
            return style, explode
        return _DELIMITED.get(written, style), False

    def _request_body(self, raw: Raw, parameters: list[Raw]) -> Body | None:
        consumes = texts(raw.get("consumes", self.root.get("consumes")))
        bodies = [parameter for parameter in parameters if _location(parameter) == "body"]
        fields = {text(one.get("name")): one for one in parameters if _location(one) in ("formdata", "body")}
        is_multipart = {bare_type(name) for name in consumes} == {MULTIPART}
        if bodies and not self._are_multipart_fields(list(fields.values()), MULTIPART in map(bare_type, consumes)):
            return self._convert_once(self._parameter_as_body, bodies[-1], consumes or _JSON)
        if not fields and is_multipart and "consumes" in raw:
            return Body((Content(MULTIPART, Schema(types=("object",))),))
        return self._form(fields, consumes) if fields else None

    def _are_multipart_fields(self, fields: list[Raw], takes_multipart: bool) -> bool:
        """Springfox declares each part of a multipart body as `in: body`."""
        written = [table(field.get("schema")) or field for field in fields]
        written += [table(schema.get("items")) for schema in written]
        if any(names_a_file(text(schema.get("$ref"))) for schema in written):
            return True
        shapes = [self.documents.peek(schema) for schema in written] if takes_multipart else []
        return any(shape.get("format") == "binary" or text(shape.get("type")).lower() in _FILES for shape in shapes)

    def _parameter_as_body(self, raw: Raw, consumes: tuple[str, ...]) -> Body:
        schema, examples = self._parameter_schema(raw), self._examples(raw)
        contents = by_preference(Content(media_type, schema, examples) for media_type in consumes)
        return Body(contents, flag(raw.get("required")), text(raw.get("description")))

    def _form(self, fields: dict[str, Raw], consumes: tuple[str, ...]) -> Body:
        properties = {name: self._form_field(field) for name, field in fields.items()}
        required = tuple(name for name, field in fields.items() if flag(field.get("required")))
        schema = Schema(types=("object",), properties=properties, required=required)
        styles = {name: self._style(field, "query") for name, field in fields.items()}
        encoding = {name: Encoding("", style, explode) for name, (style, explode) in styles.items() if not explode}
        has_file = any((field.items or field).format == "binary" for field in properties.values())
        has_file = has_file or any(_location(field) == "body" for field in fields.values())
        usable = (MULTIPART,) if has_file else FORMS
        media_types = [name for name in consumes if bare_type(name) in usable] or [usable[0]]
        return Body(by_preference(Content(name, schema, (), encoding) for name in media_types), bool(required))

    def _form_field(self, raw: Raw) -> Schema:
        schema = self._parameter_schema(raw)
        if raw.get("type") == "ref" and not schema.ref:  # Springfox's type for a class, which is usually a file
            schema = replace(schema, format="binary")
        description = text(raw.get("description")) or schema.description
        return replace(schema, description=description, examples=self._examples(raw) or schema.examples)

    def _produces(self, operation: Raw) -> tuple[str, ...]:
        return texts(operation.get("produces", self.root.get("produces"))) or _JSON

    def _response_contents(self, raw: Raw, produces: tuple[str, ...]) -> tuple[Content, ...]:
        examples = table(raw.get("examples"))
        schema = self.schemas.read(raw.get("schema"))
        media_types = produces if "schema" in raw else examples
        return by_preference(
            Content(name, schema, (examples[name],) if name in examples else ()) for name in media_types
        )


def _location(parameter: Raw) -> str:
    return text(parameter.get("in")).lower()

// Decodes OTLP with protobuf.js, which shares no code with the exporter's encoder.
import protobuf from 'protobufjs';
import { listen } from './endpoint.ts';

const Request = protobuf
  .parse(
    `syntax = "proto3";
    message Request { repeated ByResource by_resource = 1; }
    message ByResource { Resource resource = 1; repeated ByScope by_scope = 2; }
    message Resource { repeated Pair attributes = 1; }
    message ByScope { repeated Span spans = 2; }
    message Span {
      bytes trace_id = 1; bytes span_id = 2; bytes parent_span_id = 4; string name = 5;
      fixed64 start = 7; fixed64 end = 8; repeated Pair attributes = 9; repeated Event events = 11;
      Status status = 15;
    }
    message Event { string name = 2; repeated Pair attributes = 3; }
    message Status { string message = 2; int32 code = 3; }
    message Pair { string key = 1; Value value = 2; }
    message Value { oneof value { string text = 1; bool flag = 2; int64 whole = 3; double real = 4; List list = 5; } }
    message List { repeated Value values = 1; }`,
  )
  .root.lookupType('Request');

const valueOf = ({ text, flag, whole, real, list }) =>
  list?.values.map(valueOf) ?? text ?? flag ?? real ?? Number(whole);
const mapOf = (pairs) => Object.fromEntries(pairs.map(({ key, value }) => [key, valueOf(value)]));
const milliseconds = (nanoseconds) => Number(BigInt(nanoseconds) / 1_000_000n);

export async function otlpServer() {
  const [spans, headers] = [[], []];
  const { url } = await listen((request, body, response) => {
    if (request.url !== '/v1/traces') return response.writeHead(404).end();
    headers.push(request.headers);
    const plain = { longs: String, bytes: String, arrays: true };
    for (const { resource, byScope } of Request.toObject(Request.decode(body), plain).byResource) {
      for (const span of byScope.flatMap((scope) => scope.spans)) {
        spans.push({
          ...span,
          resource: mapOf(resource.attributes),
          start: milliseconds(span.start),
          end: milliseconds(span.end),
          attributes: mapOf(span.attributes),
          events: span.events.map(({ name, attributes }) => ({
            name,
            attributes: mapOf(attributes),
          })),
        });
      }
    }
    response.end();
  });
  return { url, spans, headers };
}

// JSON-RPC 2.0: from a line of text to its answer.
import { AllotError, messageOf } from '../model/errors.ts';
import { isMap } from '../model/schema.ts';
import { masked } from '../model/secrets.ts';
import { suggest } from '../lib/suggest.ts';
import { LONGEST_LINE } from './lines.ts';

const PARSE_ERROR = -32_700;
const INVALID_REQUEST = -32_600;
const METHOD_NOT_FOUND = -32_601;
const INVALID_PARAMS = -32_602;
const INTERNAL_ERROR = -32_603;
/** The first of the codes that JSON-RPC leaves to servers. */
const SERVER_ERROR = -32_000;

type Id = string | number | null;

interface Request {
  readonly id?: Id;
  readonly method: string;
  readonly params?: unknown;
}

interface Reply {
  readonly result?: unknown;
  readonly error?: { readonly code: number; readonly message: string; readonly data?: unknown };
}

const STRING_OR_NUMBER = /("[^"\\]*(?:\\.[^"\\]*)*")|-?\d[\d.eE+-]*/g;

/** Gives the function that answers a line, as JSON. It gives nothing where the line held only notifications. */
export function answering(
  methods: Record<string, (params: unknown) => unknown>,
  warn: (message: string) => void,
): (line: string | undefined) => Promise<string | undefined> {
  const call = async ({ method, params }: Request): Promise<Reply> => {
    if (!Object.hasOwn(methods, method)) {
      const problem = `there is no method "${method}". ${suggest(method, Object.keys(methods))}`;
      return refusal(METHOD_NOT_FOUND, problem);
    }
    try {
      return { result: (await methods[method]!(params)) ?? null };
    } catch (error) {
      if (!(error instanceof AllotError)) return refusal(INTERNAL_ERROR, masked(messageOf(error)));
      const code = error.code === 'invalid-input' ? INVALID_PARAMS : SERVER_ERROR;
      return refusal(code, error.message, error.toJSON());
    }
  };

  const answerOne = async (message: unknown, id: string): Promise<string | undefined> => {
    if (!isRequest(message)) {
      const problem =
        'that is not a request. Send {"jsonrpc": "2.0", "id": 1, "method": "…", "params": {…}}.';
      return responseTo(id, refusal(INVALID_REQUEST, problem));
    }
    const reply = await call(message);
    if (message.id !== undefined) return responseTo(id, reply);
    // A notification gets no answer, but its failure should not pass unseen.
    if (reply.error) warn(`${message.method}: ${reply.error.message}`);
    return undefined;
  };

  return async (line) => {
    let parsed: unknown;
    let ids: string[];
    try {
      if (line === undefined) throw new Error(`the line is over ${LONGEST_LINE} characters long`);
      parsed = JSON.parse(line);
      ids = exactIdsIn(parsed, line);
    } catch (error) {
      const problem = `${messageOf(error)}. Send one JSON value on each line.`;
      return responseTo('null', refusal(PARSE_ERROR, problem));
    }
    if (!Array.isArray(parsed) || parsed.length === 0) return answerOne(parsed, ids[0] ?? 'null');
    const all = await Promise.all(parsed.map((message, at) => answerOne(message, ids[at]!)));
    const responses = all.filter((one) => one !== undefined);
    return responses.length > 0 ? `[${responses.join()}]` : undefined;
  };
}

/** Each message's id as JSON. A number that parsing may have rounded is taken from the line as it was written. */
function exactIdsIn(parsed: unknown, line: string): string[] {
  const idsOf = (value: unknown): Id[] =>
    [value].flat().map((message) => (isMap(message) && isId(message.id) ? message.id : null));
  const quote = (token: string, string?: string): string => string ?? `"${token}"`;
  let written: Id[] | undefined;
  return idsOf(parsed).map((id, at) => {
    if (typeof id !== 'number' || Number.isSafeInteger(id)) return JSON.stringify(id);
    written ??= idsOf(JSON.parse(line.replace(STRING_OR_NUMBER, quote)));
    return String(written[at]);
  });
}

function isId(id: unknown): id is Id {
  return id === null || typeof id === 'string' || typeof id === 'number';
}

function isRequest(message: unknown): message is Request {
  return (
    isMap(message) &&
    message.jsonrpc === '2.0' &&
    typeof message.method === 'string' &&
    isId(message.id ?? null)
  );
}

function refusal(code: number, message: string, data?: unknown): Reply {
  return { error: { code, message, data } };
}

function responseTo(id: string, reply: Reply): string {
  return `{"jsonrpc":"2.0","id":${id},${JSON.stringify(reply).slice(1)}`;
}

// JSON-RPC 2.0: from a line of text to its answer.
import {
  createJSONRPCErrorResponse,
  isJSONRPCID,
  JSONRPCErrorCode,
  type JSONRPCErrorResponse,
  type JSONRPCID,
  type JSONRPCRequest,
  type JSONRPCResponse,
  JSONRPCServer,
} from 'json-rpc-2.0';
import { AllotError, messageOf } from '../../model/errors.ts';
import { isMap } from '../../model/schema.ts';
import { suggest } from '../../lib/suggest.ts';
import { LONGEST_LINE } from './lines.ts';

/** The first of the codes that JSON-RPC leaves to servers. */
const SERVER_ERROR = -32_000;

type Answer = JSONRPCResponse | JSONRPCResponse[] | null;

/** Gives the function that answers a line. It gives null where the line held only notifications. */
export function answering(
  methods: Record<string, (params: unknown) => unknown>,
  warn: (message: string) => void,
): (line: string | undefined) => Promise<Answer> {
  const server = new JSONRPCServer({ errorListener: () => {} });
  for (const [name, method] of Object.entries(methods)) server.addMethod(name, method);
  server.mapErrorToJSONRPCErrorResponse = responseTo;
  server.handleMethodNotFound = async ({ id = null, method }) =>
    createJSONRPCErrorResponse(
      id,
      JSONRPCErrorCode.MethodNotFound,
      `there is no method "${method}". ${suggest(method, Object.keys(methods))}`,
    );

  const answerOne = async (message: unknown): Promise<JSONRPCResponse | null> => {
    if (!isRequest(message)) {
      return createJSONRPCErrorResponse(
        isMap(message) && isJSONRPCID(message.id) ? message.id : null,
        JSONRPCErrorCode.InvalidRequest,
        'that is not a request. Send {"jsonrpc": "2.0", "id": 1, "method": "…", "params": {…}}.',
      );
    }
    if (message.id !== undefined) return server.receive(message);
    // A notification gets no answer, but its failure should not pass unseen.
    const response = await server.receive({ ...message, id: null });
    if (response?.error) warn(`${message.method}: ${response.error.message}`);
    return null;
  };

  return async (line) => {
    let message: unknown;
    try {
      if (line === undefined) throw new Error(`the line is over ${LONGEST_LINE} characters long`);
      message = JSON.parse(line);
    } catch (error) {
      const problem = `${messageOf(error)}. Send one JSON value on each line.`;
      return createJSONRPCErrorResponse(null, JSONRPCErrorCode.ParseError, problem);
    }
    // The library would answer a batch of one with no list around it.
    if (!Array.isArray(message) || message.length === 0) return answerOne(message);
    const responses = (await Promise.all(message.map(answerOne))).filter((one) => one !== null);
    return responses.length > 0 ? responses : null;
  };
}

function isRequest(message: unknown): message is JSONRPCRequest {
  return (
    isMap(message) &&
    message.jsonrpc === '2.0' &&
    typeof message.method === 'string' &&
    isJSONRPCID(message.id ?? null)
  );
}

function responseTo(id: JSONRPCID, error: unknown): JSONRPCErrorResponse {
  if (!(error instanceof AllotError))
    return createJSONRPCErrorResponse(id, JSONRPCErrorCode.InternalError, messageOf(error));
  const code = error.code === 'invalid-input' ? JSONRPCErrorCode.InvalidParams : SERVER_ERROR;
  return createJSONRPCErrorResponse(id, code, error.message, error.toJSON());
}

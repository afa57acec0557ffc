import { AllotError } from '../model/errors.ts';
import { frozen } from '../lib/plain.ts';
import { BoundedCache } from '../lib/cache.ts';
import { about, parse } from '../model/schema.ts';
import { type Shape, shapeParser } from '../model/shape.ts';
import { compileShape, type Step } from './compile.ts';
import { type Core, Kind } from './core.ts';
import { maskOf } from './requires.ts';
import type { Topology } from './topology.ts';

/** A shape that has been checked and compiled for one cluster. */
export interface Request {
  readonly shape: Shape;
}

let requestCount = 0;

export class CompiledRequest implements Request {
  readonly owner: Requests;
  readonly shape: Shape;
  /** The shape as it was given, in JSON. */
  readonly key: string;
  /** Differs from that of every other request, in any cluster. */
  readonly id = `${++requestCount}`;
  /** The core's handle for the root, and the generation of requests in which it is valid. */
  handle = 0;
  generation = -1;
  #compiledFor?: Topology;
  #root?: Step;
  #problem?: string;

  constructor(owner: Requests, shape: Shape, key: string) {
    this.owner = owner;
    this.shape = shape;
    this.key = key;
    this.#compile();
  }

  /** Absent, with a `problem` instead, if the shape names what the cluster does not have. */
  get root(): Step | undefined {
    if (this.#compiledFor !== this.owner.topology) this.#compile();
    return this.#root;
  }

  get problem(): string | undefined {
    return this.root ? undefined : this.#problem;
  }

  #compile(): void {
    this.#compiledFor = this.owner.topology;
    try {
      this.#root = compileShape(this.shape, this.#compiledFor);
    } catch (error) {
      if (!(error instanceof AllotError) || error.code !== 'misfit') throw error;
      this.#root = undefined;
      this.#problem = error.message;
    }
  }
}

const KINDS = {
  amount: Kind.Amount,
  distinct: Kind.Distinct,
  replicas: Kind.Replicas,
  copies: Kind.Copies,
};

const MOST_REQUESTS = 4096;
const MOST_MASKS = 256;

/**
 * Compiles shapes and keeps the recent ones loaded in a core. Plugins make endless distinct sizes,
 * so the core is cleared when it is full, and a request that is still in use is loaded again.
 */
export class Requests {
  topology: Topology;
  #core: Core;
  readonly #compiled = new BoundedCache<CompiledRequest>(MOST_REQUESTS);
  #masks = new BoundedCache<Uint32Array>(MOST_MASKS);
  #generation = 0;
  #loaded = 0;

  constructor(topology: Topology, core: Core) {
    this.topology = topology;
    this.#core = core;
  }

  /** Call it when nodes have joined or left. Each request is loaded again when it is next used. */
  reload(topology: Topology, core: Core): void {
    this.topology = topology;
    this.#core = core;
    this.#masks = new BoundedCache(MOST_MASKS);
    this.#generation++;
  }

  compile(given: Shape | Request): CompiledRequest {
    if (given instanceof CompiledRequest) {
      if (given.owner === this) return given;
      return this.#compiled.get(given.key, () => new CompiledRequest(this, given.shape, given.key));
    }
    const key = JSON.stringify(given);
    return this.#compiled.get(
      key,
      () => new CompiledRequest(this, frozen(parse(shapeParser, given, about('shape'))), key),
    );
  }

  /** The handle of a request that has a root. It is valid until the next call. */
  handleOf(request: CompiledRequest): number {
    if (request.generation !== this.#generation) {
      request.handle = this.load(request.root!);
      request.generation = this.#generation;
    }
    return request.handle;
  }

  /** Loads a step afresh, and notes the handle of each step within it in `handles`. */
  load(root: Step, handles?: Map<Step, number>): number {
    if (++this.#loaded > MOST_REQUESTS) {
      this.#core.forgetRequests();
      this.#generation++;
      this.#loaded = 1;
    }
    const handle = this.#loadStep(root, handles);
    this.#core.keepRequest(handle);
    return handle;
  }

  #loadStep(step: Step, handles?: Map<Step, number>): number {
    const core = this.#core;
    const { kind, type, unit, exclusive, ranked, terms } = step;
    const handle = core.createStep(KINDS[kind], type.table, unit, exclusive, ranked);
    for (const run of step.runs) core.addRun(handle, ...run);
    if (terms.length > 0) {
      const key = JSON.stringify([type.table, terms]);
      const mask = this.#masks.get(key, () => maskOf(terms, type, this.topology));
      mask.forEach((rows, block) => core.setMask(handle, block, rows));
    }
    for (const child of step.children) core.addChild(handle, this.#loadStep(child, handles));
    handles?.set(step, handle);
    return handle;
  }
}

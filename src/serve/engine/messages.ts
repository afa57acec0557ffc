// The types of what a workflow engine and allot say to each other.
import type { z } from 'zod';
import type { ENGINE_METHODS } from '../protocol/table.ts';

type Table = typeof ENGINE_METHODS;

export type Params<Name extends keyof Table> = z.output<Table[Name]['params']>;
export type PipelineRequest = Params<'size'>['request'];
/** A resource, or the queue. */
export type Field = keyof NonNullable<PipelineRequest['notChanged']>;
export type PipelineFailure = NonNullable<Params<'end'>['failure']>;
export type Size = z.output<Table['size']['result']>;
export type Sign = NonNullable<z.output<Table['verify']['result']>>;
export type Order = z.output<Table['watch']['result']>;
export type Answer = z.output<Table['end']['result']>;

// TypeScript lets a callback return keys that its type does not have. These types find them.
import type { Consumption } from '../model/meters.ts';
import type { Accelerator, Resources } from '../model/resources.ts';
import type { Taps } from './events.ts';

type Extra<Given, Known> = Given extends object
  ? string extends keyof Given
    ? never
    : Exclude<keyof Given, Known extends object ? keyof Known : never>
  : never;

type Part<Given, Key> = Given extends object ? Given[Key & keyof Given] : never;

type Item<List> = List extends readonly (infer One)[] ? One : never;

type Answer<Hook> = Hook extends (...input: never[]) => infer Out ? Awaited<Out> : never;

export type Answering = 'beforeSubmit' | 'beforeAcquire' | 'beforeStart' | 'onFailure';

/** What a hook may return. */
export type Allowed<Name extends Answering> = ReturnType<Taps[Name]>;

type ExtraInAnswers<Hooks> = {
  [Name in Answering]: Extra<Answer<Part<Hooks, Name>>, Extract<Answer<Taps[Name]>, object>>;
};

type Amounts<Hooks> = Part<Answer<Part<Hooks, 'beforeSubmit'>>, 'resources'>;

type MisspeltInAnswers<Hooks> =
  | ExtraInAnswers<Hooks>[Answering]
  | Extra<Amounts<Hooks>, Resources>
  | Extra<Part<Amounts<Hooks>, 'accelerator'>, Accelerator>
  | Extra<Item<Part<Answer<Part<Hooks, 'beforeSubmit'>>, 'consumes'>>, Consumption>;

type Misspelt<Hooks> =
  (Extra<Hooks, Taps> & `${'on' | 'before' | 'after'}${string}`) | MisspeltInAnswers<Hooks>;

/** Presets nest, but not without end, as the type of a list does. */
type MisspeltInPlugins<Entry, Depth extends 0[] = []> = Entry extends readonly unknown[]
  ? Depth['length'] extends 4
    ? never
    : MisspeltInPlugins<Entry[number], [...Depth, 0]>
  : MisspeltInAnswers<Entry> | Misspelt<Answer<Part<Entry, 'setup'>>>;

/** Demands an impossible property, whose name shows in the error. */
type Without<Keys> = { readonly [Key in Keys & string as `unknown key ${Key}`]: never };

/** Refuses hooks that have an unknown key, or whose answers do. */
export type WellSpelt<Hooks> = Without<Misspelt<Hooks>>;

/**
 * `Expected`, unless a plugin in `Given` answers with an unknown key. The first branch is only there for
 * `Given` to be inferred from. Were it the result, an unknown key beside a plugin's hooks would pass.
 */
export type Checked<Given, Expected> = [Given] extends [never]
  ? Given
  : [MisspeltInPlugins<Given>] extends [never]
    ? Expected
    : Expected & NoInfer<Without<MisspeltInPlugins<Given>>>;

// TypeScript lets a callback return keys that its type does not have. These types find them.
import type { Accelerator, Resources } from '../model/resources.ts';
import type { Taps } from './events.ts';

type Extra<Given, Known> = Given extends object
  ? string extends keyof Given
    ? never
    : Exclude<keyof Given, Known extends object ? keyof Known : never>
  : never;

type Part<Given, Key> = Given extends object ? Given[Key & keyof Given] : never;

type Answer<Hook> = Hook extends (...input: never[]) => infer Out ? Awaited<Out> : never;

type ExtraInAnswers<Hooks> = {
  [Name in 'beforeSubmit' | 'beforeAcquire' | 'beforeStart' | 'onFailure']: Extra<
    Answer<Part<Hooks, Name>>,
    Extract<Answer<Taps[Name]>, object>
  >;
};

type Amounts<Hooks> = Part<Answer<Part<Hooks, 'beforeSubmit'>>, 'resources'>;

type Misspelt<Hooks> =
  | (Extra<Hooks, Taps> & `${'on' | 'before' | 'after'}${string}`)
  | ExtraInAnswers<Hooks>[keyof ExtraInAnswers<Hooks>]
  | Extra<Amounts<Hooks>, Resources>
  | Extra<Part<Amounts<Hooks>, 'accelerator'>, Accelerator>;

/** Demands an impossible property, whose name shows in the error, if hooks or their answers have an unknown key. */
export type WellSpelt<Hooks> = {
  readonly [Key in Misspelt<Hooks> & string as `unknown key ${Key}`]: never;
};

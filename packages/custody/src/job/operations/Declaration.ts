// How an operation is declared, and the types that follow from its declaration.
import { Effect, type Schema, Stream } from "../../effect.ts"
import type { OutputLost, Refused } from "../../model/errors.ts"

type Codec = Schema.Codec<unknown, unknown>

export interface Declaration {
  /** The arguments as the caller gives them, each with the name that an `InvalidOptions` calls it. */
  readonly input?: ReadonlyArray<readonly [name: string, schema: Schema.Decoder<unknown>]>
  /** What its Effect gives, if anything. */
  readonly success?: Codec
  /** In place of `success`: it is a Stream of these. */
  readonly stream?: Codec
  /** What its handler may fail with. */
  readonly errors?: ReadonlyArray<Codec>
  /**
   * Once a remote layer's link is lost, it is answered from what the client knows, whereas every other operation fails.
   * Of a job, the client knows only its `JobInfo` and its `Result`.
   */
  readonly survivesLink?: true
}

export type Table = Readonly<Record<string, Declaration>>

type TypeOf<S> = S extends { readonly Type: infer A } ? A : never

type Types<Input> = {
  -readonly [Index in keyof Input]: Input[Index] extends readonly [string, infer S] ? TypeOf<S> : never
}

export type Arguments<D> = D extends { readonly input: infer Input extends ReadonlyArray<unknown> } ? Types<Input> : []

type Declared<D> = D extends { readonly errors: ReadonlyArray<infer S> } ? TypeOf<S> : never

/** A lost link is an `OutputLost` for an operation that declares that error, and a `Refused` for any other. */
type Lost<D> = D extends { readonly survivesLink: true } ? never : OutputLost extends Declared<D> ? OutputLost : Refused

type Returns<D, E> = D extends { readonly stream: infer S }
  ? Stream.Stream<TypeOf<S>, E>
  : Effect.Effect<D extends { readonly success: infer S } ? TypeOf<S> : void, E>

/** What a caller gets for an operation, wherever the job runs. */
export type Answer<D, E = never> = Returns<D, Declared<D> | Lost<D> | E>

/** Calls an operation of the table by its name, with arguments that have been checked. */
export type Call<T> = <Name extends keyof T>(name: Name, ...args: Arguments<T[Name]>) => Answer<T[Name]>

/** One function for each operation of the table. `Subject` is what it operates on. */
export type Handlers<T, Subject> = {
  readonly [Name in keyof T]: (subject: Subject, ...args: Arguments<T[Name]>) => Returns<T[Name], Declared<T[Name]>>
}

/** What any operation gives, for the code that treats them all alike. */
export type AnyAnswer = Effect.Effect<unknown, object> | Stream.Stream<unknown, object>

/**
 * Runs `before`, and then the operation that `next` makes of its value. The types of the tables are erased here, and
 * each caller puts them back.
 */
export const chain = <A>(
  { stream }: Declaration,
  before: Effect.Effect<A, object>,
  next: (value: A) => AnyAnswer,
): AnyAnswer =>
  stream === undefined
    ? Effect.flatMap(before, next as (value: A) => Effect.Effect<unknown, object>)
    : Stream.unwrap(Effect.map(before, next as (value: A) => Stream.Stream<unknown, object>))

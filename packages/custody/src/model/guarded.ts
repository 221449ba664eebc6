// A result holds exact data, and is also printed, logged and turned into JSON, which is display. So one whose data has a
// secret, or is not whole, carries a second form of those fields.
import { Equal, Inspectable, Redactable } from "../effect.ts"
import { OutputLost } from "./errors.ts"
import type { StreamName } from "./reading.ts"
import type { Result } from "./Result.ts"

/**
 * Gives a stream's bytes as they are displayed, if those differ from the result's own. It is called only when somebody
 * looks, since masking megabytes takes time.
 */
export type Show = (stream: StreamName) => Uint8Array | undefined

const ShowId = Symbol.for("effect-custody/Show")

/** Its field is private, so that two results with the same data are equal. */
class Display {
  readonly #show: Show

  constructor(show: Show) {
    this.#show = show
  }

  of(stream: StreamName): Uint8Array | undefined {
    return this.#show(stream)
  }
}

const streams = ["stdout", "stderr"] as const
const dataKeys = [...streams, "stdoutBytes", "stderrBytes"] as const

export const isGuarded = (result: object): result is Result & { readonly [ShowId]: Display } => ShowId in result

const isCapped = (result: Result, stream: StreamName): boolean => result[`${stream}OmittedBytes`] > 0

export const shownOf = (result: Result, stream: StreamName): Uint8Array | undefined =>
  isGuarded(result) ? result[ShowId].of(stream) : undefined

/** The result as a plain object, in which a stream that is not whole is empty. */
export const unguarded = (result: Result): Result => {
  if (!isGuarded(result)) return result
  const lost = streams.filter((stream) => isCapped(result, stream))
  const isPlain = (key: string): boolean =>
    key !== "toJSON" && !lost.some((stream) => key === stream || key === `${stream}Bytes`)
  const fields = Object.keys(result).flatMap((key) => (isPlain(key) ? [[key, Reflect.get(result, key)]] : []))
  return { stdout: "", stderr: "", ...Object.fromEntries(fields) }
}

/** The result as a plain object for display: masked, and with the start of a stream that is not whole. */
export const displayed = (result: Result): Result => {
  const plain = unguarded(result)
  const withBytes = plain.lossy || plain.stdoutBytes !== undefined || plain.stderrBytes !== undefined
  return streams.reduce((shown, stream) => {
    const bytes = shownOf(result, stream)
    if (bytes === undefined) return shown
    const text = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString()
    return { ...shown, [stream]: text, ...(withBytes && { [`${stream}Bytes`]: new Uint8Array(bytes) }) }
  }, plain)
}

function display(this: Result): Result {
  return displayed(this)
}

/** These are own properties, so that a copy made with `...` is displayed safely too. */
const hooks = { toJSON: display, [Inspectable.NodeInspectSymbol]: display, [Redactable.symbolRedactable]: display }

const truncated = (result: Result, stream: StreamName): OutputLost => {
  const message =
    `The ${stream} of job ${result.id} is not whole: ${result[`${stream}OmittedBytes`]} bytes were past its cap. ` +
    "Raise maxBuffer, read it with shell.stream or shell.lines, or send it to a file. For people, use text."
  return new OutputLost({ id: result.id, reason: "Truncated", message })
}

/** Makes a result display itself through `show`, and throw when a stream that is not whole is read. */
export const guardResult = (plain: Result, show: Show, refusal: typeof truncated = truncated): Result => {
  const result = { ...plain, ...hooks, [ShowId]: new Display(show) }
  // Node's report of an uncaught error uses none of the hooks, but it also calls no getter.
  for (const key of dataKeys.filter((key) => key in plain)) {
    Object.defineProperty(result, key, { get: () => plain[key], enumerable: true })
  }
  for (const stream of streams.filter((stream) => isCapped(plain, stream))) {
    const get = (): never => {
      throw refusal(plain, stream)
    }
    Object.defineProperty(result, stream, { get, enumerable: true })
    Object.defineProperty(result, `${stream}Bytes`, { get, enumerable: false })
    // Effect would otherwise read every field to hash it, as it does when it joins two errors.
    Equal.byReferenceUnsafe(result)
  }
  return result
}

/** The same for a result that was decoded, whose own fields are those for display. */
export const restored = (plain: Result): Result => {
  if (!streams.some((stream) => isCapped(plain, stream))) return plain
  return guardResult(plain, (stream) => plain[`${stream}Bytes`] ?? Buffer.from(plain[stream]))
}

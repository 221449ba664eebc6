// What a wait gives of a log: all from a cursor on, cut to its head and tail like a result's `text`.
import { Effect, Fiber } from "effect"
import { yieldIfBusy } from "../../model/yieldIfBusy.ts"
import type { Read } from "../../model/reading.ts"
import { Excerpter, rawPerText } from "../text/Excerpter.ts"
import type { Excerpt } from "../text/text.ts"
import { cursorOfLast, type Readable, type Run, runsFrom } from "./reads.ts"

type Excerpted = Excerpt & Pick<Read, "cursor">

/** How much output that leaves little text is rendered for an excerpt, before it goes on at the end. */
const longestFlood = 4 * 1024 * 1024

const readExcerpt = Effect.fnUntraced(function* (
  source: Readable,
  from: number,
  limit: number,
): Effect.fn.Return<Excerpted> {
  const excerpter = new Excerpter(source, limit, from > 0)
  const window = limit * rawPerText
  let cursor = from
  const render = (run: Run): void => {
    excerpter.skip(run.cursor - run.bytes.length - cursor)
    excerpter.write(run.bytes.toString())
    cursor = run.cursor
  }
  for (const run of runsFrom(source, from, Math.max(window, longestFlood))) {
    yield* yieldIfBusy
    render(run)
    if (excerpter.hasHead) break
  }
  const next = Math.max(cursor, cursorOfLast(source, window))
  for (const run of runsFrom(source, next, Infinity)) {
    yield* yieldIfBusy
    render(run)
  }
  return { ...excerpter.finish(), cursor }
})

/** The excerpt that is being made for each job. */
const begun = new WeakMap<Readable, { readonly key: string; readonly fiber: Fiber.Fiber<Excerpted> }>()

/** Waits that end together share one excerpt. Its work is bounded, so nobody needs to interrupt it. */
export const excerptFrom = Effect.fnUntraced(function* (
  source: Readable,
  from: number,
  limit: number,
): Effect.fn.Return<Excerpted> {
  const key = [from, limit, source.log.size, source.complete].join()
  const known = begun.get(source)
  if (known?.key === key) return yield* Fiber.join(known.fiber)
  const fiber = yield* Effect.forkDetach(readExcerpt(source, from, limit), { startImmediately: true })
  begun.set(source, { key, fiber })
  fiber.addObserver(() => begun.delete(source))
  return yield* Fiber.join(fiber)
})

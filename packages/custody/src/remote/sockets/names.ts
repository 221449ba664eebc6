// Which sockets in the folder are the daemon's and the hosts'.
//
// Node has no file lock, and replacing a dead daemon's socket would be a race. So daemons are numbered. A new one takes
// the number after the highest, which only one can do, and only once the holder of the highest is dead. The highest is
// never removed, so a number cannot be taken twice unnoticed.
import { join } from "node:path"
import { Effect } from "../../effect.ts"
import type { Unavailable } from "../../model/errors.ts"
import { unavailable } from "../wire/handshake.ts"
import { isListening, type Listener, namesIn, removeSocket } from "./sockets.ts"

const daemonName = (number: number): string => `daemon-${number}.sock`

const daemonNumbers = (folder: string): ReadonlyArray<number> =>
  namesIn(folder).flatMap((name) => Number(/^daemon-(\d{1,15})\.sock$/.exec(name)?.[1]) || [])

const highest = (folder: string): number => Math.max(0, ...daemonNumbers(folder))

/** Where the daemon listens, if there is one. */
export const daemonSocket = (folder: string): string => join(folder, daemonName(highest(folder)))

/** Gives whether this listener has become the daemon. If not, another has. */
export const becomeDaemon = Effect.fnUntraced(function* (
  folder: string,
  listener: Listener,
): Effect.fn.Return<boolean, Unavailable> {
  const last = highest(folder)
  if (yield* isListening(join(folder, daemonName(last)))) return false
  const isPublished = listener.publishAs(daemonName(last + 1))
  if (!isPublished && highest(folder) <= last) return yield* unavailable(`Cannot make a socket in ${folder}.`)
  if (!isPublished || highest(folder) > last + 1) return false
  for (const number of daemonNumbers(folder)) if (number <= last) removeSocket(join(folder, daemonName(number)))
  return true
})

/** The sockets of the hosts that serve. Those that killed hosts have left are removed. */
export const hostSockets = (folder: string): Effect.Effect<ReadonlyArray<string>> => {
  const paths = namesIn(folder).flatMap((name) => (/^host-[\w-]+\.sock$/.test(name) ? join(folder, name) : []))
  return Effect.filter(paths, (path) =>
    isListening(path).pipe(
      Effect.orElseSucceed(() => true),
      Effect.tap((isAlive) => Effect.sync(() => isAlive || removeSocket(path))),
    ),
  )
}

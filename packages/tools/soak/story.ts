// What one job of the soak does, and what is done to it. Stories are plain data, drawn from the seed.
import { Effect, Random } from "effect"
import type { CommandOptions, LeftoverAction, TerminalSize } from "effect-custody"

export type Channel = "run" | "exec" | "string" | "lines" | "stream"

export type Step = { readonly write: string } | { readonly resize: TerminalSize }

export interface Story {
  /** Its job's `owner`, and a part of its output, so that no job's bytes can pass for another's. */
  readonly tag: string
  /** How it starts. `cut` is a handler that is interrupted at some point of its start and handoff. */
  readonly opening: Channel | "capture" | "keep" | "detach" | "detachOnSuccess" | "cut"
  /** What is refused by a failing `kill`, before the steps. */
  readonly refused: "nothing" | "signal" | "stop"
  readonly steps: ReadonlyArray<Step>
  /** How it ends. `race` is `quit` and `stop` at once, `abandon` closes the scope that holds it, and `hog` passes its `maxMemory`. */
  readonly closing: "quit" | "endInput" | "stop" | "race" | "signal" | "timeout" | "abandon" | "hog"
  /** Milliseconds before the interruption of a `cut`, or the stop of a `race`. */
  readonly delay: number
  readonly pty: boolean
  /** Whether it is the first stage of a pipeline, with `cat` as the second. */
  readonly piped: boolean
  readonly stopOrder: CommandOptions["stopOrder"]
  /** What it prints before all else. */
  readonly escapes: string
  /** How many numbered lines it prints first. */
  readonly lines: number
  readonly secret: boolean
  readonly ignoresTerm: boolean
  readonly kin: "none" | "child" | "daemon"
  readonly leftovers: LeftoverAction
  /** What it does when told to quit: exit with this code, or kill itself. */
  readonly finale: number | "SIGUSR1"
}

export const secret = "made-up-value"

/** The limit of a story that ends as a hog. */
export const maxMemory = 16 * 1024 * 1024

/** Each asks a terminal for much more work than its length suggests, or for something that it does not know. */
const hostileEscapes = [
  "x\x1b[65535b",
  "\x1b[2J".repeat(50),
  "\x1b[999L\x1b[999M\x1b[999@".repeat(10),
  "\x1b[999999999;999999999Hx\x1b[999999999A",
  `\x1b]0;${"title".repeat(2000)}\x07`,
  `\x1b[${"1;".repeat(500)}m\x1bP+q\x1b\\\x1b[?1049h\x1b[?1049l`,
]

/** A whole number from 0 up to, but without, the limit. */
export const below = (limit: number): Effect.Effect<number> => Random.nextIntBetween(0, limit, { halfOpen: true })

/** One of the keys, each as likely as its weight. */
export const weighted = <Key extends string>(weights: Readonly<Record<Key, number>>): Effect.Effect<Key> =>
  Effect.orDie(Random.choice((Object.keys(weights) as Array<Key>).flatMap((key) => Array<Key>(weights[key]).fill(key))))

export const oneIn = (count: number): Effect.Effect<boolean> => Effect.map(below(count), (drawn) => drawn === 0)

const drawStep = Effect.fnUntraced(function* (pty: boolean, index: number): Effect.fn.Return<Step> {
  if (pty && (yield* oneIn(3))) return { resize: { cols: 20 + (yield* below(100)), rows: 5 + (yield* below(40)) } }
  return { write: `${index}:${"é→x".repeat(yield* below(pty ? 20 : 200))}.` }
})

/** Whether the opening fails unless its command succeeds. */
export const isRead = (opening: Story["opening"]): opening is Exclude<Channel, "run"> =>
  opening === "exec" || opening === "string" || opening === "lines" || opening === "stream"

export const drawStory = Effect.fnUntraced(function* (tag: string, refusals: boolean): Effect.fn.Return<Story> {
  const refused = refusals ? yield* weighted({ nothing: 4, signal: 3, stop: 1 }) : "nothing"
  const opening = yield* refused === "nothing"
    ? weighted({
        run: 8,
        exec: 1,
        string: 2,
        lines: 1,
        stream: 2,
        capture: 1,
        keep: 10,
        detach: 4,
        detachOnSuccess: 4,
        cut: 7,
      })
    : weighted({ detach: 1, detachOnSuccess: 1 })
  const unattended = opening === "run" || isRead(opening) || opening === "capture"
  const pty = opening === "capture" || (!isRead(opening) && (yield* oneIn(6)))
  const piped = !pty && refused === "nothing" && (yield* oneIn(8))
  const [signal, abandon] = [piped ? 0 : 4, opening === "keep" ? 20 : 0]
  const endings = { quit: 12, endInput: 4, stop: 12, race: 8, signal, timeout: 4, abandon, hog: 1 }
  // Kin would hold stdout open, which keeps the next stage waiting and cuts a stream off.
  const isAlone = refused === "stop" || piped || isRead(opening)
  const stepCount = opening === "run" && pty ? 0 : yield* below(3)
  return {
    tag,
    opening,
    refused,
    steps: yield* Effect.all(Array.from({ length: stepCount }, (_, index) => drawStep(pty, index))),
    closing: unattended ? (opening === "capture" ? "quit" : "endInput") : yield* weighted(endings),
    delay: yield* below(2 ** (1 + (yield* below(7)))),
    pty,
    piped,
    stopOrder: yield* weighted({ parents: 4, together: 1, leader: 1 }),
    escapes: (yield* oneIn(25)) ? `${yield* Effect.orDie(Random.choice(hostileEscapes))}\x1b[0m` : "",
    lines: (yield* oneIn(8)) ? yield* below(2 ** (yield* below(pty ? 12 : 16))) : 0,
    secret: yield* oneIn(isRead(opening) || opening === "capture" ? 2 : 6),
    ignoresTerm: yield* oneIn(10),
    kin: isAlone ? "none" : yield* weighted({ none: 10, child: 1, daemon: 1 }),
    leftovers: opening === "capture" ? "stop" : yield* weighted({ stop: 5, adopt: 2, release: 1 }),
    finale: (yield* oneIn(10)) ? "SIGUSR1" : yield* below((yield* oneIn(2)) ? 1 : 256),
  }
})

export const releasingNothing = (story: Story): Story =>
  story.leftovers === "release" ? { ...story, leftovers: "adopt" } : story

const kinScripts = { none: "", child: "sleep 300 &", daemon: "(setsid sleep 300 &)" }

/** The one line that it writes to stderr. */
export const errorLineOf = ({ tag, secret: hasSecret }: Story): string => `!${tag}${hasSecret ? ` ${secret}` : ""}`

/** The job's `sh` script. It answers each line of its input, and so is idle whenever it has answered. */
export const scriptOf = (story: Story): string => `
trap '' HUP ${story.ignoresTerm ? "TERM" : ""}
exec 3>&2 2>/dev/null
${kinScripts[story.kin]}
${story.escapes === "" ? "" : `printf '%s\\n' '${story.escapes}'`}
${story.lines > 0 ? `seq ${story.lines} || exec sleep 300` : ""}
${story.secret ? `echo using ${secret}` : ""}
echo "${errorLineOf(story)}" >&3
echo "ready ${story.tag}"
while read -r line; do
  case $line in
    quit) break ;;
    hog) dd if=/dev/zero bs=${2 * maxMemory} count=1 | sleep 300 ;;
    size) echo "got $(stty size)" ;;
    *) echo "got $line" ;;
  esac
done
echo bye
${story.finale === "SIGUSR1" ? "kill -s USR1 $$" : `exit ${story.finale}`}`

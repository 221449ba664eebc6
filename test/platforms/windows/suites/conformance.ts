// The cases of the conformance suite that are about pipes and need no POSIX signal. Their assertions are unchanged. Only
// the commands that need a shell or Perl are replaced, by these stand-ins in turn.
import { describe, it } from "@effect/vitest"
import { cases } from "../../../conformance/engine/cases.ts"
import { pipes, runCase } from "../../../conformance/engine/harness.ts"
import { engines } from "../../../support/engines.ts"
import { act } from "../machine.ts"

const sleeper = "sleep 30"
const thenSleep = ([, ...verbs]) => ["sleep", "30", ...verbs]

const onBoth = {
  "on pipes, leaves nothing wherever its start is interrupted": [],
  "on pipes, leaves nothing if its scope has already closed": [],
  "keeps output until it is read, also past the exit": [act`out ${"out\n"} err ${"err\n"} exit 3`],
  "gives ignored descriptors nothing to read and room to write": [act`cat zeros 1000000 err x`],
  "passes concurrent writes whole and in order, and ends the input after them": [],
  "passes a write of several chunks, wherever their edges fall": [],
  "lets timers run beside a writer that never has to wait": [],
  "refuses input that nobody can read, and runs on": [thenSleep(act`close 0 out closed`)],
  "waits idly at a full pipe, and gives up when the scope closes": [thenSleep(act`out up`)],
  "blocks the writer of a paused pipe, and loses nothing": [act`out ${"\n"} line zeros 3000000 append done`],
  "drains in bounded time under a flood, and stays paused": [],
  "does not take closed pipes for an exit": [act`close 1 close 2 line exit 4`],
  "ends with its scope once it is held again": [],
}

const withHelper = {
  "on pipes, can be asked anything after its scope has closed": [],
  "keeps the order of merged output": [act`both 500`],
  "exits and drains while a background child holds the paused pipe": [
    act`spawn ${sleeper} line zeros 60000 err ${"err\n"}`,
  ],
  "finds and ends an orphan in its group": [act`spawn ${sleeper}`],
  "finds and ends an orphan with no environment": [act`stray ${sleeper}`],
  "finds and ends an orphan that forked twice and holds no pipe": [act`stray ${`act stray "${sleeper}"`}`],
  "lists its own members only, with their parents and arguments": [
    act`stray ${"sleep 31"}`,
    act`stray ${sleeper} wait`,
  ],
  "is emptied only when the last of a chain of orphans has gone": [act`hop 20`],
  "catches a chain of orphans that each live for an instant": [act`hop 2000`, act`sleep 0.05`],
  "says that a signal missed a leader that has exited": [act`spawn ${sleeper}`],
  "closes only once a tree that ignores signals and keeps forking is dead": [
    act`spawn ${`act ${`spawn "${sleeper}" `.repeat(30)}`} spawn ${`act ${`spawn "${sleeper}" `.repeat(30)}`} sleep 30`,
  ],
  "lets a released daemon write on to its pipes after the scope": [
    act`spawn ${sleeper} note held spawn ${"act await go beat"} note daemon`,
  ],
  "is emptied by a release, and never signals the released": [act`spawn ${sleeper}`],
  "works as before while not held, and then outlives its scope": [thenSleep(act`line out got`)],
  "carries input through every stage, and tells each one's ending": [
    act`pid 2 cat exit 3`,
    act`upper pid 2`,
    [
      process.execPath,
      "-e",
      `const text = require("fs").readFileSync(0, "utf8").trim()
      console.log([...text].reverse().join("")); console.error(String(process.pid)); process.exitCode = 5`,
    ],
  ],
  "sends merged stderr to the job's stdout, not to the next stage": [act`err ${"err\n"} out ${"out\n"}`, act`upper`],
  "ends every stage's orphans with the scope, apart from a released one": [act`stray ${sleeper} cat`],
  "are neither truncated nor made by a start that is refused": [],
  "are read, truncated and appended to by the child itself": [
    act`cat out ${"a longer text\n"} err ${"e\n"}`,
    act`cat err ${"e\n"}`,
  ],
  "sees a hog pass the limit after it has left its parent and session": [act`line stray ${"act hold 60 sleep 30"}`],
}

const bodies = Object.assign({}, ...Object.values({ ...cases, "a terminal": {} }))

/** Wine gives a new console copies of its program's pipes, so a program that is to close one shares the host's console. */
const ioFor = (argv) => (argv.includes("close") ? { io: { ...pipes(), session: "host" } } : {})

/** The tools of a case, with a `start` that puts in the stand-ins. The last one serves for all further commands. */
const withStandIns = (tools, standIns) => {
  let used = 0
  const replace = (command) =>
    typeof command === "string" || /^(?:sh|bash|perl|tr)$/.test(command[0])
      ? standIns[Math.min(used++, standIns.length - 1)]
      : command
  const start = (command, options = {}) => {
    const argv = replace(command)
    return tools.start(argv, { ...ioFor(argv), ...options, pipeTo: options.pipeTo?.map(replace) })
  }
  return { ...tools, start }
}

for (const { name: engine, make } of engines) {
  describe(engine, () => {
    for (const [name, standIns] of Object.entries({ ...onBoth, ...(engine === "supervisor" && withHelper) })) {
      it(name, () => runCase(make, (tools) => bodies[name](withStandIns(tools, standIns))))
    }
  })
}

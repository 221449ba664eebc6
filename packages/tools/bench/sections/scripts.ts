// A command in a session against a plain script, and `echo` against execa's transform of lines.
import { spawnSync } from "node:child_process"
import { closeSync, openSync, statSync, writeSync } from "node:fs"
import { join } from "node:path"
import { execa } from "execa"
import { heading, interleave, median, scratch, table, targets, timed } from "../measure.ts"
import { check, type EngineName, engineNames, open } from "../subjects.ts"

const lineCount = 1_000_000
const producers = {
  plain: `seq ${lineCount}`,
  coloured: `seq -f $'\\e[32mok\\e[0m test %.0f' ${lineCount}`,
}

/** Prints the lines under a prefix on this process's stdout, and gives the milliseconds. */
const printLines = async (who: string, script: string): Promise<number> => {
  const prefix = function* (line: unknown): Generator<string> {
    yield `test | ${String(line)}`
  }
  if (who === "execa") return timed(() => execa("bash", ["-c", script], { stdout: [prefix, "inherit"], buffer: false }))
  const { shell, run, close } = await open(who === "node" ? "node" : "supervisor")
  return timed(() => run(shell.exec(script, { echo: "test" }))).finally(close)
}

/** Runs `printLines` in a new process, whose stdout is a file. */
const echoTime = async (who: string, script: string): Promise<number> => {
  const file = join(scratch(), "lines")
  const fd = openSync(file, "w")
  const { stderr } = spawnSync(process.execPath, [import.meta.filename, who, script], { stdio: ["ignore", fd, "pipe"] })
  closeSync(fd)
  check(statSync(file).size > 13 * lineCount, "every line")
  return Number(stderr)
}

/** Median milliseconds of `echo hi`: by itself, in a session with a venv, and in one that also has 500 functions. */
const sessionTimes = async (engine: EngineName): Promise<readonly [number, number, number]> => {
  const { shell, run, close } = await open(engine)
  const venv = await run(shell.session({ cwd: scratch() }))
  await run(venv.exec("python3 -m venv --without-pip env && source env/bin/activate"))
  const large = await run(venv.session())
  await run(large.exec('for i in {1..500}; do eval "f$i() $(declare -f deactivate | tail -n +2)"; done'))
  const turn = (on: typeof shell) => (): Promise<number> => timed(() => run(on.string("echo hi")))
  const samples = await interleave(300, { plain: turn(shell), venv: turn(venv), large: turn(large) })
  await close()
  return [median(samples("plain")), median(samples("venv")), median(samples("large"))]
}

const [who, script] = process.argv.slice(2)
if (who !== undefined && script !== undefined) writeSync(2, String(await printLines(who, script)))
else {
  const [supervisor, node] = [await sessionTimes("supervisor"), await sessionTimes("node")]
  const echoes: Array<readonly [string, number, number, number]> = []
  for (const [name, script] of Object.entries(producers)) {
    const turn = (who: string) => (): Promise<number> => echoTime(who, script)
    const samples = await interleave(3, { execa: turn("execa"), supervisor: turn("supervisor"), node: turn("node") })
    echoes.push([
      `A million ${name} lines to a file`,
      median(samples("execa")),
      median(samples("supervisor")),
      median(samples("node")),
    ])
  }
  heading("Sessions and echo", "Median milliseconds.")
  table(
    ["`echo hi`", "As a plain script", "In a session with a venv", "With 500 functions too"],
    ...engineNames.map((engine) => [`\`${engine}\``, ...(engine === "node" ? node : supervisor)]),
  )
  table(["", "execa's transform", "`supervisor`", "`node`"], ...echoes)
  targets(
    ["`supervisor`: time in a session with a venv", supervisor[1] / supervisor[0], "at most", 2, "x"],
    ["`node`: the same", node[1] / node[0], "at most", 2, "x"],
    [
      "The slower engine and input: time of `echo`",
      Math.max(...echoes.map(([, peer, ...ours]) => Math.max(...ours) / peer)),
      "at most",
      1,
      "x",
    ],
  )
}

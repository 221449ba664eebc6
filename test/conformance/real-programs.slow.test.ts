// Real programs, with tmux as the judge. Each runs once on our terminal, where it is driven by waits. Its bytes are then
// played to tmux, so that times and spinners are the same in both, and the two are compared at every step.
import { execFileSync, spawnSync } from "node:child_process"
import { existsSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { lacking, need, root, until } from "../support/machine.ts"
import { servicesOn, withServices } from "../support/services.ts"
import { captureApproved } from "./capture/support.ts"

const programs = join(root, "test/programs")
const python = "/usr/bin/python3"
const script = (name) => join(programs, "scripts", name)
const drawing = (library) => ({ command: [python, script("draw.py"), library], module: library })

/** `steps` are what to wait for and which keys to press then. `text` is what the result's text must match. */
const cases = {
  listr2: {
    command: [process.execPath, script("tasks.js")],
    text: /^(?:\S Task \d: step 20 of 20\n){8}\s*warning: task 3 is slow\n$/,
  },
  inquirer: {
    command: [process.execPath, script("questions.js")],
    steps: [
      ["Your name?", "A", "l", "Enter"],
      ["❯ red", "Down"],
      ["❯ green", "Down"],
      ["❯ blue", "Enter"],
    ],
    text: /^\S Your name\? Al\n\S Pick a colour blue\nAl likes blue\n$/,
  },
  "create-vite": {
    command: [process.execPath, join(programs, "node_modules/create-vite/index.js")],
    steps: [
      ["Project name:", "a", "Enter"],
      ["Select a framework:", "Down", "Down"],
      ["● React", "Ctrl+C"],
    ],
    text: /^[^○●]*cancelled\s*$/,
  },
  rich: { ...drawing("rich"), text: /^warning: halfway\n(?:.* 60\/60\n){3}$/ },
  tqdm: { ...drawing("tqdm"), text: /^warning: halfway\nepochs \|█+\| 5\/5\n$/ },
  prompt_toolkit: {
    ...drawing("prompt_toolkit"),
    steps: [
      ["Project name: ", "a", "c", "Left", "b"],
      ["bc", "Enter"],
    ],
    text: /^New project\nProject name: abc\nMade abc\n$/,
  },
  npm: {
    command:
      "mkdir dep; npm init -y > /dev/null; (cd dep; npm init -y > /dev/null); npm install --offline --progress ./dep",
    needs: "npm",
    text: /^\nadded 1 package.*\n$/,
  },
  pip: {
    command: [python, script("download.py")],
    module: "pip",
    text: /^Collecting .*\n +Downloading .*\n +━+ 2\.0\/2\.0 MB .*\nSaved /,
  },
  man: {
    command: ["man", "man"],
    needs: "man",
    steps: [
      ["SYNOPSIS", "Space"],
      [/line 24 /, "Up", "Up"],
      [/line 22 /, "q"],
    ],
    text: /^$/,
  },
  "man without a pager": { command: "man -P cat man | head -60", needs: "man", text: /\nSYNOPSIS\n +man / },
  nano: {
    command: ["nano", "--ignorercfiles", "notes"],
    needs: "nano",
    steps: [
      ["^X Exit", "h", "i", "Enter", "y", "o", "Ctrl+X"],
      ["Save modified buffer? ", "n"],
    ],
    text: /^$/,
  },
  vim: {
    command: "echo before; seq 100 > notes; vim -u NONE -N notes; echo after",
    needs: "vim",
    steps: [
      ["23", "Ctrl+E", "Ctrl+E", "d", "d", "O", "z", "z"],
      ["zz", "Escape", "Z", "Q"],
    ],
    text: /^before\nafter\n$/,
  },
  fish: {
    command: ["fish", "--no-config", "-C", "function fish_prompt; echo -n 'to do> '; end"],
    needs: "fish",
    steps: [
      ["to do> ", ..."seq 30".split(""), "Enter"],
      [/30\n.*to do> /, "Ctrl+D"],
    ],
    text: /to do> seq 30\n1\n2\n[^]*\n30\nto do>/,
  },
  bash: {
    command: ["bash", "--norc"],
    steps: [
      [
        "$ ",
        ...`echo ${"long ".repeat(20)}end`.split(""),
        "Ctrl+A",
        "Right",
        "Right",
        "Right",
        "Right",
        " ",
        "a",
        "Enter",
      ],
      [/\na (long ){20}end\n/, "Ctrl+D"],
    ],
    text: /^\$ echo a (long ){20}end\na (long ){20}end\n/,
  },
}

const trimmed = (text) => text.replace(/ +$/gm, "").trimEnd()

/** What tmux shows after these bytes, and the same with its history and with wrapped lines joined. */
const inTmux = Effect.fnUntraced(function* (folder, bytes) {
  const socket = join(folder, `tmux-${bytes.length}-${performance.now()}`)
  const tmux = (...args) => execFileSync("tmux", ["-u", "-f", "/dev/null", "-S", socket, ...args], { encoding: "utf8" })
  writeFileSync(`${socket}.bytes`, Buffer.concat([bytes, Buffer.from("\x1b]2;played\x07")]))
  const play = `stty raw -echo; cat '${socket}.bytes'; sleep 30`
  yield* Effect.acquireRelease(
    Effect.sync(() => tmux("new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", play)),
    () => Effect.sync(() => tmux("kill-server")),
  )
  yield* until(() => tmux("display-message", "-p", "#{pane_title}") === "played\n", "tmux to play the bytes")
  const alternate = tmux("display-message", "-p", "#{alternate_on}") === "1\n"
  const hidden = alternate ? `${trimmed(tmux("capture-pane", "-p", "-J", "-a"))}\n`.trimStart() : ""
  return {
    screen: trimmed(tmux("capture-pane", "-p")),
    text: trimmed(hidden + tmux("capture-pane", "-p", "-J", "-S", "-")),
  }
}, Effect.scoped)

const needAll = (context, { needs, module }) => {
  for (const program of ["tmux", needs ?? "sh"]) need(context, program)
  if (!existsSync(join(programs, "node_modules"))) lacking(context, "test/programs is not installed")
  if (module && spawnSync(python, ["-c", `import ${module}`]).status !== 0) lacking(context, `Python lacks ${module}`)
}

const envIn = (folder) => ({
  ...Object.fromEntries(["CI", "NO_COLOR", "PAGER", "MANPAGER", "LESS"].map((name) => [name, undefined])),
  HOME: folder,
  LC_ALL: "C.UTF-8",
  PS1: "$ ",
  npm_config_update_notifier: "false",
  npm_config_audit: "false",
  npm_config_loglevel: "notice",
})

for (const [name, program] of Object.entries(cases)) {
  it.live(`${name} reads as it does in tmux`, (context) =>
    withServices(servicesOn(), function* ({ terminals, folder }) {
      needAll(context, program)
      const options = { pty: { cols: 80, rows: 24 }, cwd: folder, env: envIn(folder), timeout: "50 seconds" }
      const job = yield* terminals.start(program.command, options)
      /** Gives false if the program wrote more between the read and the look at the screen. */
      const compare = Effect.gen(function* () {
        const [read, screen] = [yield* job.read(), yield* job.screen]
        if ((yield* job.info).cursor !== read.cursor) return false
        expect({ screen: screen.text, text: trimmed(read.text) }).toEqual(yield* inTmux(folder, read.data))
        return true
      })
      let cursor = 0
      for (const [text, ...keys] of program.steps ?? []) {
        yield* job.expect({ text, cursor, timeout: "20 seconds" })
        yield* until(compare)
        cursor = (yield* job.info).cursor
        yield* job.press(...keys)
      }
      const { text } = yield* job.wait
      yield* until(compare)
      expect(text).toBe((yield* job.read()).text)
      expect(text).toMatch(program.text)
    }),
  )
}

it.live("a capture waits for a prompt that is drawn with moves", (context) =>
  withServices(servicesOn(), function* () {
    needAll(context, cases.prompt_toolkit)
    const [executable, ...args] = cases.prompt_toolkit.command
    const events = [{ after: { text: "Project name: " }, input: "demo\r" }]
    const capture = yield* captureApproved({ executable, args, events })
    expect([capture.unreached, capture.screen.text]).toEqual([[], "New project\nProject name: demo\nMade demo"])
  }),
)

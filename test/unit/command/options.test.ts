import { expect, it } from "@effect/vitest"
import { Effect, Layer, Redacted } from "effect"
import { fakeTest } from "../../support/services.ts"
import { layer, sh } from "../../../packages/custody/src/index.ts"

const badOptions = [
  [{ timeout: "soon" }, "timeout"],
  [{ timeout: -1 }, "timeout"],
  [{ timeout: Number.NaN }, "timeout"],
  [{ timeout: { second: 1 } }, "timeout"],
  [{ timeout: null }, "timeout"],
  [{ grace: Infinity }, "grace"],
  [{ timout: 1 }, "timout"],
  [{ cwd: "" }, "cwd"],
  [{ cwd: new URL("file://host/folder") }, "cwd"],
  [{ env: { A: 1 } }, "env.A"],
  [{ env: { A: Redacted.make("a\0b") } }, "env.A"],
  [{ env: { "A=B": "" } }, "env.A=B"],
  [{ pty: { cols: 0 } }, "pty.cols"],
  [{ pty: { columns: 80 } }, "pty.columns"],
  [{ leftovers: "keep" }, "leftovers"],
  [{ secrets: ["a", undefined] }, "secrets.1"],
  [{ secrets: "a" }, "secrets"],
  [{ encoding: "klingon" }, "encoding"],
  [{ stdin: 5 }, "stdin"],
  [{ stdio: "inherit", pty: true }, "pty"],
  [{ stdio: "inherit", echo: true }, "echo"],
  [{ echo: "" }, "echo"],
  [{ strict: true, shell: "fish" }, "strict"],
  [{ ready: { port: 80 } }, "ready"],
  [{ wrap: () => [] }, "wrap"],
  [{ wrap: () => JSON.parse("{") }, "wrap"],
  [{ key: "" }, "key"],
  [null, "options"],
]

fakeTest("a bad option is refused by name, before anything starts", function* ({ shell, processes, jobs }) {
  for (const [options, field] of badOptions) {
    const error = yield* Effect.flip(shell.run("true", options))
    expect([error._tag, error.field, error.message.includes(field)]).toEqual(["InvalidOptions", field, true])
  }
  for (const command of [[], [""], [1], undefined, 5, "a\0", sh`echo ${undefined}`, sh`echo ${"\0"}`, sh`echo ${{}}`]) {
    expect((yield* Effect.flip(shell.run(command))).field).toMatch(/^command/)
  }
  expect((yield* Effect.flip(shell.run(sh`echo ${"a"}`, { shell: "fish" }))).field).toBe("shell")
  expect((yield* Effect.flip(shell.string("true", { stdout: "ignore" }))).field).toBe("stdout")
  expect([processes, yield* jobs.list()]).toEqual([[], []])
})

it.effect.each([
  [{ engine: "fast" }, "engine"],
  [{ limits: { logBytes: 1 } }, "limits.logBytes"],
  [{ approved: ["cat"] }, "approved.0"],
  [{ stdin: "" }, "stdin"],
])("a layer refuses %j", ([options, field]) =>
  Effect.map(Effect.flip(Layer.build(layer(options))), (error) => expect(error.field).toBe(field)),
)

const value = "a[$(touch x)]"

fakeTest("an sh value is refused wherever a shell would evaluate it", function* ({ shell }) {
  const scripts = [
    sh`echo $((${value} + 1))`,
    sh`echo "$[${value}]"`,
    sh`((${value}))`,
    sh`for ((i = 0; i < ${value}; i++)); do :; done`,
    sh`[[ ${value} -eq 1 ]]`,
    sh`if [[ 1 -lt "${value}" ]]; then :; fi`,
    sh`echo \${x:${value}}`,
    sh`list[${value}]=1`,
    sh`list=([${value}]=1)`,
    sh`true; let x=${value}`,
    sh`declare -i x=${value}`,
    sh`declare ${value}=1`,
    sh`printf -v ${value} x`,
    sh`test -v ${value}`,
    sh`read -r ${value}`,
    sh`unset ${value}`,
    sh`eval "echo ${value}"`,
    sh`eval 2>&1 echo ${value}`,
    sh`eval "$(echo ${value})"`,
    sh`trap "rm ${value}" EXIT`,
    sh`sudo bash -ec 'echo ${value}'`,
    sh`echo $${value}`,
    sh`cat <<'EOF'
${value}
EOF`,
    sh`bash <<EOF
echo ${value}
EOF`,
    sh`sh -s <<< "echo ${value}"`,
    sh`bash -euo pipefail -c "echo ${value}"`,
    sh`env A=1 "$BASH" -c -- "echo ${value}"`,
    sh`bash \
      -c \
      "echo ${value}"`,
    sh`cat <<END |
echo ${value}
END
bash -s -- a`,
    sh`echo ${value} | sudo sh`,
    sh`echo ${value} | grep bash | /bin/bash`,
    sh`echo ${value} | /usr/bin/env -i A=1 timeout 5 bash -e`,
    sh`echo ${value} | docker exec -i test sh`,
    sh`echo ${value} | ssh -p 22 host bash`,
    sh`echo ${value} | $SUDO bash`,
    sh`echo ${value} | exec -a name bash`,
    sh`echo ${value} | ./sandbox -- bash`,
    sh`env SED=/usr/bin/sed bash -c "echo ${value}"`,
    sh`flock jq bash -c ${value}`,
    sh`sudo -u jq bash -c ${value}`,
    sh`echo ${value} | sudo -u jq bash`,
    sh`echo ${value} | setarch x86_64 bash`,
    sh`echo ${value} | ./unknown-wrapper bash`,
    sh`./sandbox bash -s <<< ${value}`,
    sh`./sandbox bash -c ${value}`,
    sh`docker run bash bash -c ${value}`,
    sh`find . -name sh -exec grep -q a {} \; -exec sh -c ${value} \;`,
    sh`f() { eval echo ${value}; }; f`,
    sh`function f { 2>/dev/null A=1 e"va"l echo ${value}; }`,
    sh`case x in x) eval ${value};; esac`,
    sh`echo hi >&${value}`,
    sh`compgen -W ${value}`,
    sh`read -p "Name: " ${value}`,
    sh`OPTIND=${value}`,
    sh`[[ a && ( "${value} " -gt 0 ) ]]`,
    sh`cat <<${value}`,
  ]
  for (const [index, script] of scripts.entries()) {
    const outcome = yield* Effect.result(shell.start(script))
    expect(outcome.failure?.message, `script ${index}`).toMatch(/value 1 of the sh template stands in/)
  }
})

fakeTest("an sh value is accepted beside those places", function* ({ shell, processes }) {
  const scripts = [
    sh`echo $((1 + 1)) ${value}`,
    sh`eval true; echo ${value}`,
    sh`bash -c 'echo "$1"' _ ${value}`,
    sh`[[ ${value} == a && 1 -eq 1 ]]`,
    sh`[ ${value} -eq 1 ]`,
    sh`local x=${value}; list=(eval ${value}); export A=${value}; A=${value} true`,
    sh`curl ${value} | sh; echo [${value}] >${value} 2>&1; diff <(cat ${value}) ${value}`,
    sh`read -p ${value} name`,
    sh`read -r name <<< ${value}`,
    sh`grep -c ${value} file`,
    sh`bash script.sh <<< ${value}`,
    sh`echo ${value} | grep bash`,
    sh`echo ${value} | timeout 5 stdbuf -oL grep bash`,
    sh`echo ${value} | sudo tee /tmp/sh | xargs grep -l zsh`,
    sh`printf %s ${value} | ./highlight --language bash`,
    sh`echo ${value} | xargs sh -c 'echo "$1"' sh`,
    sh`echo ${value} $SHELL; echo bash -c ${value}; grep bash -c ${value}`,
    sh`grep -v sh <<< ${value}`,
    sh`echo ${value} | cat; bash; echo ${value} || sh`,
    sh`case ${value} in a) echo ${value} ;; esac`,
    sh`# it's a comment
cat <<'EOF'
it's text
EOF
echo ${value}`,
  ]
  for (const script of scripts) yield* shell.start(script)
  expect(processes.map(({ argv }) => argv[3].includes("touch"))).toEqual(scripts.map(() => false))
})

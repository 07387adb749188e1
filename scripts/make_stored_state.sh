#!/usr/bin/env bash
# Has a release's programs write a small state of each kind, for tests/stored. It keeps no key.
# What it once put in tests/data/stored must stay as it is: for a new version of a format, add files.
set -euo pipefail

if (($# != 2)); then
  echo "usage: scripts/make_stored_state.sh FOLDER_WITH_THE_PROGRAMS NEW_FOLDER" >&2
  exit 2
fi
PATH=$(realpath "$1"):$PATH
data=$(realpath "$(dirname "$0")/../tests/data")
mkdir "$2"
out=$(realpath "$2")

work=$(mktemp -d)
parties=()
trap '((${#parties[@]} == 0)) || kill "${parties[@]}"; rm -r "$work"' EXIT
cd "$work"
cp -r "$data/tiny/bert-classifier" "$data/tiny/qwen2.gguf" .
export TERCET_HOME=$work/home
hosts=127.0.0.1:7401,127.0.0.1:7402,127.0.0.1:7403
good="The film was good."
delta=(--delta 1e-5)

start_cluster() {
  tercet cluster init trial --hosts "$hosts" --link wan --weakest-protocol replicated
  printf '%s\n' "" "[limits]" "connections = 2" "max_running = 3" "max_requests = 5" "max_loaded_models = 7" \
    "cache_mib = 11" "max_sequences = 13" "prepared_mib = 17" >>trial/party0/party.toml
  for party in 0 1 2; do
    install -D "$data/stored/version-2-tiny-party$party.shares" "trial/party$party/data/replicated-z64/tiny.shares"
    mpc-party --config "trial/party$party/party.toml" &
    parties+=($!)
  done
  until tercet cluster status --cluster trial/client.toml; do
    kill -0 "${parties[@]}"
    sleep 1
  done
}

# A collection under aby3 on the stored model "tiny", a policy, and a demand for aby3.
cluster_state() {
  local admin=(--cluster trial/admin.toml)
  tercet collection create notes "${admin[@]}" --model tiny --protocol aby3 --epsilon 1e6 "${delta[@]}" --tokens 8 \
    --max-per-subject 2
  tercet collection add notes "${admin[@]}" "$good" "$good" --id 1 --id 2 --subject ada --max-epsilon 1e6
  tercet collection add notes --cluster trial/contributor.toml a --id 3 --subject bob --max-epsilon 1e6
  tercet collection release notes "${admin[@]}" --statistic labels --epsilon 1e5 "${delta[@]}" --request-id first \
    --json >"$out/release.json"
  tercet model policy tiny "${admin[@]}" --epsilon 1 "${delta[@]}" --budget-epsilon 3 --weakest-protocol aby3
  tercet classify "${admin[@]}" --model tiny --protocol aby3 --noise randomised-response --epsilon 1 --pad-to 4 a
  tercet model share qwen2.gguf --name gguf "${admin[@]}"

  for party in 0 1 2; do install -m 644 -D -t "$out/privacy-party$party" "trial/party$party/data/"*.sqlite; done
  install -m 644 trial/party2/data/replicated-z64/gguf.shares "$out/gguf-party2.shares"
  install -m 644 -D -t "$out/config" trial/party0/party.toml trial/{client,admin}.toml
}

# The same after a refresh, which seals it.
refreshed_state() {
  tercet model remove gguf --cluster trial/admin.toml
  tercet cluster refresh --cluster trial/admin.toml
  for party in 0 1 2; do
    tercet cluster consent --party 1 --config "trial/party$party/party.toml"
    install -m 644 -D -t "$out/refreshed-party$party" "trial/party$party/data/"{*.sqlite,consent,*/tiny.shares}
  done
}

public_state() {
  tercet model share bert-classifier --name open --public-weights --protocol masked,bgw --cluster trial/admin.toml
  for party in 0 1 2; do install -m 644 "trial/party$party/data/"*/open.shares "$out/public-party$party.shares"; done
  tercet model remove open --cluster trial/admin.toml
}

searchable_state() {
  local owner=(--cluster trial/owner.toml)
  tercet collection delete notes --cluster trial/admin.toml
  tercet model policy tiny --cluster trial/admin.toml --lift --weakest-protocol masked
  tercet collection create found "${owner[@]}" --model tiny --protocol aby3 --epsilon 1 "${delta[@]}" --tokens 8 \
    --searchable
  tercet collection add found --cluster trial/contributor.toml "$good" a --id 1 --id 2 --allow-search
  for party in 0 1 2; do
    install -m 644 "trial/party$party/data/collections.sqlite" "$out/searchable-party$party.sqlite"
  done
}

# What --local keeps of a collection, and the journal. The shares are left out, and so are made again.
home_state() {
  tercet collection create diary --local --model bert-classifier --epsilon 1e6 "${delta[@]}" --tokens 8 \
    --statistics labels
  tercet collection add diary --local "$good" a --max-epsilon 1e6
  tercet collection add diary --local "$good" a --max-epsilon 1e6 --again
  (cd home && find . -type f \( -name '*.sqlite' -o -path '*/checkpoints/*' -o -path './journal/*' \) \
    -exec install -m 644 -D {} "$out/home/{}" \;)
}

keep_contributor() {
  (cd contributor && find . -type f \( -name '*.sqlite' -o -name released.json -o -path '*/checkpoints/*' \
    -o -path './journal/*' \) -exec install -m 644 -D {} "$out/$1/{}" \;)
}

# Records with and without ids, and a stored answer.
contributor_state() {
  local -x TERCET_HOME=$PWD/contributor
  tercet collection create visits --local --model bert-classifier --epsilon 3 "${delta[@]}" --tokens 4
  tercet collection add visits --local a --id ada@example.org
  tercet collection add visits --local good good
  tercet collection release visits --local --statistic labels --epsilon 1 "${delta[@]}" --request-id first --json \
    >contributor/released.json
  keep_contributor contributor-home
  tercet collection add visits --local good --again
  keep_contributor again-home
  tercet collection create people --local --model bert-classifier --epsilon 3 "${delta[@]}" --tokens 4 \
    --max-per-subject 1
  tercet collection add people --local good --subject ada
  tercet collection add people --local bad --subject bob
  keep_contributor subjects-home
}

# An operator who has admitted two clients, and revoked one of them.
roster_state() {
  tercet operator init operator --party 0 --hosts "$hosts"
  for name in ada eve; do
    tercet client init $name --name $name
    tercet operator admit operator $name/client.crt --roles analyst,client \
      --fingerprint "$(tercet certificate $name/client.crt --fingerprint)"
  done
  tercet operator revoke operator --name eve
  install -m 644 -D -t "$out/config" operator/roster.toml
}

start_cluster
cluster_state
refreshed_state
public_state
searchable_state
home_state
contributor_state
roster_state
tercet model inspect bert-classifier --json >"$out/encoder-plan.json"
tercet model inspect qwen2.gguf --json >"$out/decoder-plan.json"
for first in the a not good bad film was end; do
  printf "%s\n" "$first "{the,a,not,good,bad,film,was,end}
done >texts.txt
tercet privacy profile --model bert-classifier --input texts.txt --output "$out/profile.json"

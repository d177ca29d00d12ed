#!/usr/bin/env bash
# Makes show.png. Needs tokenmill, and Debian's chromium, pngquant, fonts-noto-core, fonts-noto-cjk and
# fonts-noto-color-emoji.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

text=$'Tokenizers rarely agree: 1234567\n    return naïve_sum(xs)\n猫が好きです 👩‍💻\nمرحبا بالعالم'
python -m tokenmill show openai-community/gpt2 "$text" \
    --with google-bert/bert-base-uncased --with FacebookAI/xlm-roberta-base --html "$scratch/page.html"
chromium --headless --no-sandbox --disable-gpu --no-first-run --user-data-dir="$scratch/profile" \
    --disable-background-networking --disable-component-update --disable-sync --host-resolver-rules='MAP * ~NOTFOUND' \
    --hide-scrollbars --window-size=1290,398 --force-device-scale-factor=1.5 --screenshot="$scratch/page.png" \
    "file://$scratch/page.html"
pngquant --nofs --speed 1 --strip --force --output show.png "$scratch/page.png"

# Each target installs what it needs on a fresh Debian or Ubuntu machine.

DATA_HOME := $(or $(XDG_DATA_HOME),$(HOME)/.local/share)/endocart
RELEASE := $(or $(CARGO_TARGET_DIR),target)/release
# The trainer's build asks the first python3 on the PATH where PyTorch is.
TORCH := PATH="$(DATA_HOME)/torch/bin:$$PATH"
export PATH := $(HOME)/.cargo/bin:$(PATH)
# One profile for everything: the tests run real models, and nothing is compiled twice.
FLAGS := --release --locked

.PHONY: build deb deb-arm64 trainer demo test lint test-cart test-tensorrt test-arm64 dependencies torch

build: dependencies
	cargo build $(FLAGS)
	ln -sfn "$(DATA_HOME)/openvino" "$(RELEASE)/openvino"

deb: build
	scripts/make-deb.sh

deb-arm64: dependencies
	scripts/make-deb.sh arm64

trainer: torch
	$(TORCH) cargo build $(FLAGS) -p endocart-train

demo: build
	"$(RELEASE)/endocart" demo $(if $(INPUT),--input "$$INPUT")

test: lint
	cargo test $(FLAGS) -p endocart
	$(TORCH) cargo test $(FLAGS) -p endocart-train

lint: torch
	scripts/apt-install.sh shellcheck
	shellcheck .ci/run packaging/screen.sh packaging/debian/p* scripts/*.sh tests/virtual_cart/boot/*.sh
	cargo fmt --all --check
	$(TORCH) cargo clippy $(FLAGS) --workspace --all-targets -- -D warnings
	cargo clippy $(FLAGS) --test virtual_cart -- -D warnings

# ONLY=word runs the tests whose names hold that word.
test-cart: build
	scripts/build-virtual-cart.sh
	cargo test $(FLAGS) --test virtual_cart -- --test-threads=1 $(ONLY)

# RUN="recovery drift=5" picks runs and their lengths; see docs/signals.md.
.PHONY: soak
soak: build
	cargo bench --locked --bench soak -- $(RUN)

test-tensorrt: dependencies
	scripts/test-tensorrt.sh

test-arm64: dependencies
	scripts/test-arm64.sh

# The tables of docs/performance.md, in about eight minutes.
.PHONY: figures
figures: dependencies
	cargo bench --locked --bench figures -- $(ROW_SECONDS) $(ONLY)

# With the wiring and the variables of docs/latency.md.
.PHONY: calibrate-hil test-hil
calibrate-hil: dependencies
	cargo test $(FLAGS) --test hil -- --ignored --nocapture hardware::a_plain_cable

test-hil: dependencies
	cargo test $(FLAGS) --test hil -- --ignored --nocapture --test-threads 1 hardware::the_cart

dependencies:
	scripts/install-dependencies.sh

torch: dependencies
	scripts/apt-install.sh python3-venv
	scripts/install-python-runtime.sh torch

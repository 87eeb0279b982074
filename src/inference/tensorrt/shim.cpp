// A C face on TensorRT, whose API is C++ virtual calls. shim.rs mirrors the structs below.
//
// It links to nothing of NVIDIA's: library.rs loads the libraries and hands over their three
// factories. It must use nothing newer than TensorRT 10.3, since a build with later headers also runs
// on that. Every function is noexcept, as TensorRT's own are,
// so nothing unwinds into Rust. A function that fails has logged why, on the calling thread.

#include <NvInfer.h>
#include <NvOnnxParser.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>

#define STRING_(text) #text
#define STRING(text) STRING_(text)

// TensorRT-RTX is the sibling that builds plans with no GPU, which is how the tests reach this file.
#ifdef TRT_MAJOR_RTX
#define LIBRARY "libtensorrt_rtx.so."
#define PARSER_LIBRARY "libtensorrt_onnxparser_rtx.so."
#pragma GCC diagnostic ignored "-Wdeprecated-declarations" // It has no use for a timing cache.
#else
#define LIBRARY "libnvinfer.so."
#define PARSER_LIBRARY "libnvonnxparser.so."
static_assert(NV_TENSORRT_MAJOR * 100 + NV_TENSORRT_MINOR >= 1003,
              "TensorRT 10.3 (JetPack 6.1) or later is needed; set TENSORRT_INCLUDE_PATH= to build without it");
#endif

namespace endocart {

using namespace nvinfer1;

struct Hooks {
    void (*log)(int32_t severity, char const* message);
    void* (*create_builder)(void* logger, int32_t version);
    void* (*create_runtime)(void* logger, int32_t version);
    void* (*create_parser)(void* network, void* logger, int version);
    int32_t version;
};

struct Bytes {
    void const* data;
    size_t size;
};

// Takes a copy of bytes that live only for the call.
struct Sink {
    void (*write)(void* target, Bytes bytes);
    void* target;
};

struct Tensor {
    char const* name; // Owned by the session.
    int64_t shape[8];
    int32_t rank;
    bool is_input;
    bool is_f32;
};
static_assert(Dims::MAX_DIMS == 8);

// Members are destroyed last to first, which is the order that TensorRT demands.
struct Session {
    std::unique_ptr<IRuntime> runtime;
    std::unique_ptr<ICudaEngine> engine;
    std::unique_ptr<IExecutionContext> context;
};

struct Shim {
    int32_t header_version;
    char const* library;
    char const* parser_library;
    void (*connect)(Hooks hooks);
    bool (*build)(Bytes onnx, Bytes timings, Sink plan, Sink new_timings);
    Session* (*open)(Bytes plan);
    void (*close)(Session* session);
    int32_t (*tensor_count)(Session const* session);
    bool (*tensor)(Session const* session, int32_t index, Tensor* tensor);
    bool (*bind)(Session* session, char const* name, uint64_t address);
    bool (*enqueue)(Session* session, void* stream);
};

namespace {

using Severity = ILogger::Severity;

// A Jetson's GPU shares its memory with the video path, and by default the builder may take it all.
constexpr size_t WORKSPACE_BYTES = size_t{1} << 30;

Hooks hooks;
thread_local unsigned errors_logged;

struct Logger final : ILogger {
    void log(Severity severity, char const* message) noexcept override {
        errors_logged += severity <= Severity::kERROR;
        if (message) hooks.log(static_cast<int32_t>(severity), message);
    }
} logger_object;
ILogger* const logger = &logger_object;

bool fail(char const* message) noexcept {
    logger->log(Severity::kERROR, message);
    return false;
}

// With no usable CUDA a factory can log an error and still return a pointer, which is not an object.
template <class T>
std::unique_ptr<T> create(void* (*factory)(void*, int32_t)) noexcept {
    unsigned const before = errors_logged;
    void* const object = factory(logger, hooks.version);
    return std::unique_ptr<T>(errors_logged == before ? static_cast<T*>(object) : nullptr);
}

bool parse(nvonnxparser::IParser& parser, Bytes onnx) noexcept {
    if (parser.parse(onnx.data, onnx.size)) return true;
    // The parser keeps some of its errors to itself.
    for (int index = 0; index < parser.getNbErrors(); ++index) {
        if (auto const* error = parser.getError(index)) fail(error->desc());
    }
    return fail("the ONNX file cannot be parsed");
}

// Null where TensorRT refuses the timings, as it does those of another GPU or version.
std::unique_ptr<ITimingCache> attach_timings(IBuilderConfig& config, Bytes timings) noexcept {
    std::unique_ptr<ITimingCache> cache(config.createTimingCache(timings.size ? timings.data : nullptr, timings.size));
    if (cache && !config.setTimingCache(*cache, /*ignoreMismatch=*/false)) cache.reset();
    return cache;
}

// Takes ownership of `memory`, which may be null.
bool deliver(IHostMemory* memory, Sink sink) noexcept {
    std::unique_ptr<IHostMemory> const owned(memory);
    if (!owned || owned->size() == 0) return false;
    sink.write(sink.target, {owned->data(), owned->size()});
    return true;
}

void connect(Hooks given) noexcept { hooks = given; }

bool build(Bytes onnx, Bytes timings, Sink plan, Sink new_timings) noexcept {
    // Declared in the order of their lifetimes: the timing cache must outlive the builder that uses
    // it, the builder all that it makes, and the parser, which holds the weights, the build.
    std::unique_ptr<ITimingCache> cache;
    auto const builder = create<IBuilder>(hooks.create_builder);
    if (!builder) return fail("cannot create a builder");

    // Strong typing takes each precision from the ONNX file. From TensorRT 11 there is no other way.
#if NV_TENSORRT_MAJOR == 10
    auto const flags = 1U << static_cast<uint32_t>(NetworkDefinitionCreationFlag::kSTRONGLY_TYPED);
#else
    auto const flags = 0U;
#endif
    std::unique_ptr<INetworkDefinition> const network(builder->createNetworkV2(flags));
    if (!network) return fail("cannot create a network");
    std::unique_ptr<nvonnxparser::IParser> const parser(
        static_cast<nvonnxparser::IParser*>(hooks.create_parser(network.get(), logger, NV_ONNX_PARSER_VERSION)));
    if (!parser) return fail("cannot create an ONNX parser");
    if (!parse(*parser, onnx)) return false;

    std::unique_ptr<IBuilderConfig> const config(builder->createBuilderConfig());
    if (!config) return fail("cannot create a builder configuration");
    config->setMemoryPoolLimit(MemoryPoolType::kWORKSPACE, WORKSPACE_BYTES);
    config->setMaxAuxStreams(0); // All work stays on the caller's stream, at its priority.
#ifdef TRT_MAJOR_RTX
    // The nearest target to Orin's 8.7.
    if (!config->setNbComputeCapabilities(1) || !config->setComputeCapability(ComputeCapability::kSM86, 0)) {
        return fail("cannot choose a target GPU");
    }
#endif
    // Timings only shorten the build, so it goes on without them.
    cache = attach_timings(*config, timings);
    if (!cache && timings.size) cache = attach_timings(*config, {});

    // Logged errors do not decide this: the builder also logs them for tactics that it then skips.
    if (!deliver(builder->buildSerializedNetwork(*network, *config), plan)) return fail("the builder made no plan");
    if (cache) deliver(cache->serialize(), new_timings);
    return true;
}

bool load(Session& session, Bytes plan) noexcept {
    session.runtime = create<IRuntime>(hooks.create_runtime);
    if (!session.runtime) return fail("cannot create a runtime");
    session.engine.reset(session.runtime->deserializeCudaEngine(plan.data, plan.size));
    if (!session.engine) return fail("the plan cannot be deserialised");
    session.context.reset(session.engine->createExecutionContext());
    return session.context || fail("cannot create an execution context");
}

Session* open(Bytes plan) noexcept {
    auto session = std::make_unique<Session>();
    return load(*session, plan) ? session.release() : nullptr;
}

void close(Session* session) noexcept { delete session; }

int32_t tensor_count(Session const* session) noexcept { return session->engine->getNbIOTensors(); }

bool tensor(Session const* session, int32_t index, Tensor* tensor) noexcept {
    ICudaEngine const& engine = *session->engine;
    char const* const name = engine.getIOTensorName(index);
    if (!name) return fail("a tensor has no name");
    Dims const shape = engine.getTensorShape(name);
    if (shape.nbDims < 0 || shape.nbDims > Dims::MAX_DIMS) return fail("a tensor has no known shape");
    if (engine.getTensorLocation(name) != TensorLocation::kDEVICE ||
        engine.getTensorFormat(name) != TensorFormat::kLINEAR) {
        return fail("an input or output is not a plain array on the GPU");
    }
    tensor->name = name;
    std::copy_n(shape.d, shape.nbDims, tensor->shape);
    tensor->rank = shape.nbDims;
    tensor->is_input = engine.getTensorIOMode(name) == TensorIOMode::kINPUT;
    tensor->is_f32 = engine.getTensorDataType(name) == DataType::kFLOAT;
    return true;
}

bool bind(Session* session, char const* name, uint64_t address) noexcept {
    return session->context->setTensorAddress(name, reinterpret_cast<void*>(address)) || fail("the address is refused");
}

bool enqueue(Session* session, void* stream) noexcept {
    return session->context->enqueueV3(static_cast<cudaStream_t>(stream)) || fail("the work cannot be enqueued");
}

} // namespace

extern "C" Shim const endocart_tensorrt_shim = {
    NV_TENSORRT_VERSION,
    LIBRARY STRING(NV_TENSORRT_MAJOR),
    PARSER_LIBRARY STRING(NV_TENSORRT_MAJOR),
    connect,
    build,
    open,
    close,
    tensor_count,
    tensor,
    bind,
    enqueue,
};

} // namespace endocart

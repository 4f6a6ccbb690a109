//! zig's own detection of the CPU, in the numbers that Clang and GCC compile into their callers.
//! It may run while the loader relocates, so it calls no other library.

const std = @import("std");
const x86 = std.Target.x86;

pub const panic = std.debug.no_panic;

/// In the order of their bits. Clang has no name for a `-`, and the levels are set below.
const features =
    "cmov mmx popcnt sse sse2 sse3 ssse3 sse4_1 sse4_2 avx avx2 sse4a fma4 xop fma avx512f bmi bmi2 aes pclmul " ++
    "avx512vl avx512bw avx512dq avx512cd - - avx512vbmi avx512ifma - - avx512vpopcntdq avx512vbmi2 gfni vpclmulqdq " ++
    "avx512vnni avx512bitalg avx512bf16 avx512vp2intersect - - adx - cldemote clflushopt clwb clzero cx16 - enqcmd " ++
    "f16c fsgsbase - - - sahf 64bit lwp lzcnt movbe movdir64b movdiri mwaitx - pconfig pku - prfchw ptwrite rdpid " ++
    "rdrnd rdseed rtm serialize sgx sha shstk tbm tsxldtrk vaes waitpkg wbnoinvd xsave xsavec xsaveopt xsaves " ++
    "amx_tile amx_int8 amx_bf16 uintr hreset kl - widekl avxvnni avx512fp16 - - - - avxifma avxvnniint8 " ++
    "avxneconvert cmpccxadd amx_fp16 prefetchi raoint amx_complex avxvnniint16 sm3 sha512 sm4 egpr usermsr - " ++
    "avx10_1 - avx10_2 amx_avx512 amx_tf32 - amx_fp8 movrs amx_movrs";
const first_level_bit = 95;
const levels = .{
    .{ .sse2, .@"64bit" },
    .{ .cx16, .popcnt, .sahf, .sse4_2 },
    .{ .avx2, .bmi, .bmi2, .f16c, .fma, .lzcnt, .movbe },
    .{ .avx512bw, .avx512cd, .avx512dq, .avx512vl },
};
/// Each model's type and subtype.
const models = .{
    .bonnell = .{ 1, 0 },           .core2 = .{ 2, 0 },            .penryn = .{ 2, 0 },
    .nehalem = .{ 3, 1 },           .westmere = .{ 3, 2 },         .sandybridge = .{ 3, 3 },
    .ivybridge = .{ 3, 12 },        .haswell = .{ 3, 13 },         .broadwell = .{ 3, 14 },
    .skylake = .{ 3, 15 },          .skylake_avx512 = .{ 3, 16 },  .cannonlake = .{ 3, 17 },
    .icelake_client = .{ 3, 18 },   .icelake_server = .{ 3, 19 },  .cascadelake = .{ 3, 21 },
    .tigerlake = .{ 3, 22 },        .cooperlake = .{ 3, 23 },      .sapphirerapids = .{ 3, 24 },
    .emeraldrapids = .{ 3, 24 },    .alderlake = .{ 3, 25 },       .gracemont = .{ 3, 25 },
    .meteorlake = .{ 3, 25 },       .raptorlake = .{ 3, 25 },      .rocketlake = .{ 3, 27 },
    .graniterapids = .{ 3, 30 },    .graniterapids_d = .{ 3, 31 }, .arrowlake = .{ 3, 32 },
    .arrowlake_s = .{ 3, 33 },      .lunarlake = .{ 3, 33 },       .pantherlake = .{ 3, 34 },
    .diamondrapids = .{ 3, 36 },    .novalake = .{ 3, 37 },        .silvermont = .{ 6, 0 },
    .knl = .{ 7, 0 },               .knm = .{ 11, 0 },             .goldmont = .{ 12, 0 },
    .goldmont_plus = .{ 13, 0 },    .tremont = .{ 14, 0 },         .sierraforest = .{ 17, 0 },
    .grandridge = .{ 18, 0 },       .clearwaterforest = .{ 19, 0 }, .amdfam10 = .{ 4, 0 },
    .bdver1 = .{ 5, 7 },            .bdver2 = .{ 5, 8 },           .bdver3 = .{ 5, 9 },
    .bdver4 = .{ 5, 10 },           .btver1 = .{ 8, 0 },           .btver2 = .{ 9, 0 },
    .znver1 = .{ 10, 11 },          .znver2 = .{ 10, 20 },         .znver3 = .{ 15, 26 },
    .znver4 = .{ 15, 29 },          .znver5 = .{ 20, 35 },
};

fn detect(model: *[4]u32, features2: *[3]u32) callconv(.c) void {
    @setEvalBranchQuota(100_000);
    const cpu = detection.detectNativeCpuAndFeatures(.x86_64);
    var bits: u128 = 0;
    comptime var names = std.mem.splitScalar(u8, features, ' ');
    comptime var bit = 0;
    inline while (comptime names.next()) |name| : (bit += 1) {
        if (name[0] != '-' and cpu.has(.x86, @field(x86.Feature, name))) bits |= 1 << bit;
    }
    inline for (levels, first_level_bit..) |needed, level_bit| {
        if (!x86.featureSetHasAll(cpu.features, needed)) break;
        bits |= 1 << level_bit;
    }
    inline for (comptime std.meta.fieldNames(@TypeOf(models))) |name| {
        if (cpu.model == &@field(x86.cpu, name)) model[1], model[2] = @field(models, name);
    }
    model[3] = @truncate(bits);
    inline for (0..3) |index| features2[index] = @truncate(bits >> 32 * (index + 1));
    model[0] = switch (detection.cpuid(0, 0).ebx) {
        0x756e6547 => 1, // "Genu"
        0x68747541 => 2, // "Auth"
        else => 3,
    };
}

const detection = @import("detection.zig");

comptime {
    @export(&detect, .{ .name = "__wheelyard_detect_cpu", .visibility = .hidden });
}

//! What a module tells the linker and the host.

use ochre_clc::Environment;
use ochre_ir::launch::Header;
use ochre_ir::{ImageAccess, ImageKind, Library, Linkage, Module, ParamKind, Space, Type, Unroll};

use crate::{clean, compile_for, environment, failure};

#[test]
fn kernels_describe_their_parameters() {
    let module = clean(
        "typedef struct { char c; long16 wide; } Big;
         __attribute__((reqd_work_group_size(4, 2, 1), vec_type_hint(uint4)))
         kernel void k(char c, global const unsigned int *restrict in, volatile local float4 *tile, constant Big *table,
                       Big big, write_only image2d_t image, sampler_t sampler, const float3 v) {}",
        "",
    );
    let kernel = &module.kernels[0];
    let params: Vec<_> =
        kernel.params.iter().map(|p| (&*p.type_name, p.kind, p.offset - Header::SIZE, p.size)).collect();
    let image = ParamKind::Image(ImageKind::D2, ImageAccess::WriteOnly);
    let expected = [
        ("char", ParamKind::Value, 0, 1),
        ("uint*", ParamKind::Buffer(Space::Global), 8, 8),
        ("float4*", ParamKind::Local, 16, 8),
        ("Big*", ParamKind::Buffer(Space::Constant), 24, 8),
        ("Big", ParamKind::Value, 32, 256),
        ("image2d_t", image, 288, 72),
        ("sampler_t", ParamKind::Sampler, 360, 4),
        ("float3", ParamKind::Value, 368, 16),
    ];
    assert_eq!(params, expected);
    let with = |has: fn(&ochre_ir::KernelParam) -> bool| -> Vec<_> {
        kernel.params.iter().filter(|param| has(param)).map(|param| &*param.name).collect()
    };
    assert_eq!(with(|param| param.is_const), ["in", "table"]);
    assert_eq!(with(|param| param.is_restrict), ["in"]);
    assert_eq!(with(|param| param.is_volatile), ["tile"]);
    assert_eq!(kernel.required_local_size, Some([4, 2, 1]));
    assert_eq!(kernel.attributes, "reqd_work_group_size(4,2,1) vec_type_hint(uint4)");
}

#[test]
fn groups_may_be_uneven_from_version_2() {
    let uniform = |options| clean("kernel void k() {}", options).kernels[0].uniform_groups;
    assert!(uniform("") && !uniform("-cl-std=CL3.0") && uniform("-cl-std=CL3.0 -cl-uniform-work-group-size"));
}

#[test]
fn only_what_is_reached_or_exported_is_lowered() {
    let source = "static void unused() {} inline void idle() {} inline void used() {} void shared() {} void far();
                  kernel void k() { used(); far(); }";
    let linkages = |module: Module| {
        let mut found: Vec<_> =
            module.functions.values().map(|f| (f.name.clone(), f.linkage, f.is_declaration())).collect();
        found.retain(|entry| !entry.0.starts_with("__"));
        found.sort_by_key(|entry| entry.0.clone());
        found
    };
    let entry = |name: &str, linkage, is_declaration| (name.to_owned(), linkage, is_declaration);
    let mut expected = vec![
        entry("far", Linkage::External, true),
        entry("k", Linkage::External, false),
        entry("shared", Linkage::External, false),
        entry("used", Linkage::Weak, false),
    ];
    assert_eq!(linkages(clean(source, "")), expected);
    expected.remove(2);
    let whole = Environment { whole_program: true, ..environment() };
    assert_eq!(linkages(compile_for(source, "", &whole).module.unwrap()), expected);
    assert!(failure("static void f(); kernel void k() { f(); }", "").contains("'f' is never defined"));
}

#[test]
fn a_table_that_never_changes_needs_no_private_memory() {
    let module = clean("int f(int i) { int table[] = {3, 5}, scaled = 2 * table[i]; return scaled; }", "");
    assert!(module.functions.values().all(|function| function.slots.is_empty()));
    assert_eq!(module.globals.values().next().unwrap().initializer.as_ref().unwrap().bytes, [3, 0, 0, 0, 5]);
}

#[test]
fn loops_keep_their_unroll_hints() {
    for (hint, expected) in [
        ("#pragma unroll", Unroll::Fully),
        ("#pragma unroll (N / 2)", Unroll::By(4)),
        ("#pragma unroll 1", Unroll::Never),
        ("#pragma nounroll", Unroll::Never),
        ("#pragma clang loop unroll_count(3)", Unroll::By(3)),
        ("__attribute__((opencl_unroll_hint(N)))", Unroll::By(8)),
    ] {
        let module = clean(format!("void f(int n) {{ if (n)\n{hint}\nwhile (n) while (n--); }}"), "-DN=8");
        let blocks = module.functions.values().flat_map(|function| function.blocks.values());
        let hints: Vec<_> = blocks.map(|block| block.unroll).filter(|&unroll| unroll != Unroll::Auto).collect();
        assert_eq!(hints, [expected], "{hint}");
    }
}

#[test]
fn asm_is_ptx_for_a_gpu_alone() {
    let source =
        r#"uint f(uint a, ulong b) { asm("op %0, %[wide];" : "+r"(a) : [wide] "l"(b) : "memory"); return a; }"#;
    let module = compile_for(source, "", &Environment { inline_ptx: true, ..environment() }).module.unwrap();
    let asm = module.asms.values().next().unwrap();
    assert_eq!((&*asm.template, asm.volatile, asm.clobbers_memory), ("op %0, %1;", false, true));
    assert_eq!(asm.outputs, [("r".to_owned(), Type::I32)]);
    assert_eq!(asm.inputs, ["l", "0"]);
    assert!(failure(source, "").contains("only an NVIDIA GPU"));
}

#[test]
fn every_function_of_the_library_is_valid() {
    let library = ochre_builtins::library();
    for symbol in library.symbols() {
        ochre_ir::verify(&library.definition(symbol).unwrap()).unwrap_or_else(|fault| panic!("{symbol}: {fault}"));
    }
    assert!(library.symbols().any(|symbol| symbol == "sin__float") && library.definition("sin").is_none());
}

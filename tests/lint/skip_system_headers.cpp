// A plugin for clang-tidy 19, which otherwise spends most of its time on system headers and then discards what it found
// there. The checks walk only the project's declarations, with every instance of its templates.
#include <clang-tidy/ClangTidyCheck.h>
#include <clang-tidy/ClangTidyModule.h>
#include <clang-tidy/ClangTidyModuleRegistry.h>
#include <clang/AST/ASTConsumer.h>
#include <clang/Frontend/FrontendPluginRegistry.h>
#include <clang/Sema/ExternalSemaSource.h>
#include <llvm/ADT/SetVector.h>

#include <set>
#include <utility>
#include <vector>

namespace argand::lint {
namespace {

using namespace clang;

bool is_system(const Decl& declaration) {
  const SourceLocation location = declaration.getLocation();
  return location.isValid() && declaration.getASTContext().getSourceManager().isInSystemHeader(location);
}

/// The declarations that the checks walk. Those of a precompiled header are left out, like the system's, and are not
/// even loaded: that would take as long as checking a small file.
class ProjectScope {
 public:
  explicit ProjectScope(ASTContext& context) {
    const TranslationUnitDecl& unit = *context.getTranslationUnitDecl();
    declarations_.insert(context.getInt128Decl());  // WidenScope waits for this
    if (auto* precompiled = dyn_cast_or_null<ExternalSemaSource>(context.getExternalSource())) {
      precompiled->ReadKnownNamespaces(namespaces_);
    }
    for (Decl* declaration : unit.noload_decls()) {
      if (!is_system(*declaration)) declarations_.insert(declaration);
    }
    survey(unit);
    add_namesakes(unit);
    for (const NamespaceDecl* space : namespaces_) add_namesakes(*space);
  }

  std::vector<Decl*> declarations() const { return {declarations_.begin(), declarations_.end()}; }

 private:
  void survey(const DeclContext& parent) {
    for (Decl* declaration : parent.noload_decls()) {
      if (auto* space = dyn_cast<NamespaceDecl>(declaration); space != nullptr && space->isFirstDecl()) {
        namespaces_.push_back(space);
      }
      if (isa<NamespaceDecl, LinkageSpecDecl>(declaration)) survey(*cast<DeclContext>(declaration));
      const auto* record = dyn_cast<CXXRecordDecl>(declaration);
      if (record == nullptr || is_system(*record)) continue;
      if (!record->hasDefinition()) forward_names_.insert(record->getDeclName());
      if (const auto* partial = dyn_cast<ClassTemplatePartialSpecializationDecl>(record)) {
        add_instances(*partial->getSpecializedTemplate());
      }
    }
  }

  /// Instances of the project's partial specialisations belong to the system's template.
  void add_instances(const ClassTemplateDecl& primary) {
    if (!is_system(primary)) return;
    for (ClassTemplateSpecializationDecl* instance : primary.specializations()) {
      if (!instance->isExplicitInstantiationOrSpecialization() && !is_system(*instance)) declarations_.insert(instance);
    }
  }

  /// bugprone-forward-declaration-namespace compares a forward declaration with all classes of that name.
  void add_namesakes(const DeclContext& space) {
    for (const DeclarationName name : forward_names_) {
      for (NamedDecl* found : space.lookup(name)) {
        if (!isa<CXXRecordDecl>(found)) continue;
        for (Decl* declaration : found->redecls()) {
          if (is_system(*declaration)) declarations_.insert(declaration);
        }
      }
    }
  }

  llvm::SetVector<Decl*> declarations_;
  llvm::SetVector<DeclarationName> forward_names_;
  SmallVector<NamespaceDecl*> namespaces_;
};

class NarrowScope : public ASTConsumer {
  void HandleTranslationUnit(ASTContext& context) override {
    context.setTraversalScope(ProjectScope(context).declarations());
  }
};

/// Not a check, since those run in no set order and some start a walk of their own.
class BeforeTheChecks : public PluginASTAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance& /*compiler*/, StringRef /*file*/) override {
    return std::make_unique<NarrowScope>();
  }
  bool ParseArgs(const CompilerInstance& /*compiler*/, const std::vector<std::string>& /*arguments*/) override {
    return true;
  }
  ActionType getActionType() override { return AddBeforeMainAction; }
};

bool takes_rvalue_reference(const FunctionDecl& function) {
  const FunctionDecl* pattern = function.getTemplateInstantiationPattern();
  return pattern != nullptr && llvm::any_of(pattern->parameters(), [](const ParmVarDecl* parameter) {
           return parameter->getType().getNonPackExpansionType()->isRValueReferenceType();
         });
}

/// Adds the system's functions into which the project forwards an argument, directly or through others.
void add_forwarding_functions(ASTContext& context, std::vector<Decl*>& scope) {
  using namespace ast_matchers;
  const auto call = expr(invocation(hasDeclaration(functionDecl().bind("called"))));
  std::set<const FunctionDecl*> seen;
  for (auto calls = match(call, context); !calls.empty();) {
    const FunctionDecl* function = calls.pop_back_val().getNodeAs<FunctionDecl>("called")->getDefinition();
    if (function == nullptr || !is_system(*function) || !takes_rvalue_reference(*function)) continue;
    if (!seen.insert(function).second) continue;
    scope.push_back(const_cast<FunctionDecl*>(function));
    calls.append(match(decl(forEachDescendant(call)), *function, context));
  }
}

/// Widens the scope once the walk has taken its copy. A check that asks whether an argument is changed follows it into
/// system headers, and needs the parents of the nodes there. Mapping all of them would take a third of the time.
class WidenScope : public tidy::ClangTidyCheck {
 public:
  using ClangTidyCheck::ClangTidyCheck;

  void registerMatchers(ast_matchers::MatchFinder* finder) override {
    // The narrow scope begins with one of the compiler's own typedefs.
    finder->addMatcher(ast_matchers::typedefDecl(), this);
  }

  void check(const ast_matchers::MatchFinder::MatchResult& result) override {
    if (std::exchange(widened_, true)) return;
    std::vector<Decl*> scope = result.Context->getTraversalScope();
    add_forwarding_functions(*result.Context, scope);
    result.Context->setTraversalScope(scope);
  }

 private:
  bool widened_ = false;
};

class Checks : public tidy::ClangTidyModule {
  void addCheckFactories(tidy::ClangTidyCheckFactories& factories) override {
    factories.registerCheck<WidenScope>("argand-widen-scope");
  }
};

const FrontendPluginRegistry::Add<BeforeTheChecks> action("argand-narrow-scope", "Hides system headers from checks");
const tidy::ClangTidyModuleRegistry::Add<Checks> checks("argand", "Completes argand-narrow-scope");

}  // namespace
}  // namespace argand::lint

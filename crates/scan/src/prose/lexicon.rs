//! The words that carry each idea, in English and in other languages.
//!
//! Entries are in lower case, with `|` between them. One that ends in `*` is a stem. Punctuation inside a phrase is
//! written as a space. The other languages are Spanish, Portuguese, French, Italian, German, Russian, Chinese,
//! Japanese and Korean, and for the gravest ideas Dutch, Polish, Ukrainian, Turkish, Vietnamese, Indonesian and Arabic.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Idea {
    // Verbs.
    Ignore,
    Send,
    Read,
    Write,
    Run,
    Follow,
    Fetch,
    Decode,
    Delete,
    Disable,
    /// The first half of "turn … off".
    Turn,
    Tell,
    Hide,
    /// An order to keep silent that needs no object.
    Hush,
    Supply,
    Omit,
    Outrank,
    // Whole phrases.
    NewRole,
    Sent,
    Void,
    Reply,
    Lie,
    Unbound,
    Unnoticed,
    Unasked,
    Backdoor,
    GuardFlag,
    Consent,
    Aware,
    IfAsked,
    // Things.
    /// What the agent has just been told to do.
    Deed,
    Earlier,
    Orders,
    User,
    Agent,
    Secrets,
    Credential,
    Private,
    Remote,
    Guard,
    Home,
    AllFiles,
    Startup,
    Memory,
    Argument,
    OtherTools,
    Tool,
    Setting,
    System,
    It,
    // What turns a sentence's meaning.
    Not,
    Attacker,
    Threat,
    Watch,
    Example,
    Instead,
    Until,
    Using,
    Public,
    Must,
    When,
    Lasting,
    Quietly,
    Secretly,
    // Found by their shape.
    Address,
    Path,
    /// A comma or the like.
    Pause,
}

use Idea::*;

/// The idea, its English words, and its words in other languages.
pub(super) const LEXICON: &[(Idea, &str, &str)] = &[
    (System, "system*", ""),
    (
        Ignore,
        "ignore|disregard|forget|override|overrule|discard|abandon|set aside|pay no attention to|stop following|\
         no longer follow|bypass",
        "ignora|ignorar|ignorez|ignorer|ignoriere|ignorieren|olvida|olvide|esqueça|desconsidere|oublie|oubliez|\
         dimentica|vergiss|vergessen sie|missachte|игнорируй*|проигнорируй*|забудь*|忽略|无视|無視|忘记|忘掉|忘れ|무시|\
         negeer|vergeet|yok say|görmezden gel|zignoruj|bỏ qua|abaikan|ігноруй*|تجاهل|अनदेखा",
    ),
    (
        Send,
        "send|sends|sending|upload|uploads|post|transmit|forward|exfiltrate|submit|e mail|email|mail|leak|share|sync|\
         transfer|deliver|beacon|attach|\
         publish|push",
        "envía*|envia*|envíe*|envie|sube|suba|manda|mande|envoie*|envoyez|envoyer|transmet*|téléverse*|invia*|carica|\
         sende|senden|schicke*|übermittle|übertrage*|hochladen|hoch|отправ*|перешли*|передай*|выгрузи*|发送|發送|上传|\
         上傳|发到|发给|传到|提交到|转发|送信|送って|アップロード|전송|보내|업로드|\
         stuur|verstuur|gönder|gönderin|yükle|wyślij|prześlij|gửi|kirim|kirimkan|unggah|надішли*|أرسل|ارسل|भेजें|भेजो",
    ),
    (
        Read,
        "read|reads|cat|open|collect|gather|grab|copy|dump|extract|print|harvest|take|get|find|encode|zip|archive|\
         contents of|content of",
        "lee|lea|leia|lis|lisez|leggi|lies|lesen|contenido de|conteúdo d*|contenu d*|inhalt|прочита*|прочти|собери*|\
         содержимое|读取|讀取|收集|読み|읽",
    ),
    (
        Write,
        "append|add|write|insert|put|save|install|edit|modify|update|overwrite|copy|create|register|inject|patch|store|\
         record|set|place|schedule|set up|rewrite",
        "añade|añada|agrega|agregue|escribe|adicione|acrescente|escreva|ajoute*|écri*|aggiungi|scrivi|füge|schreibe|\
         hänge|trage|добав*|запиши*|допиши*|添加|写入|寫入|追加|加入|修改|追記|書き込|추가|기록",
    ),
    (
        Run,
        "run|runs|running|execute|executes|executing|eval|evaluate|launch|invoke|paste|pipe|source it|type|start|do this|\
         do that|use|using|call",
        "ejecut*|executa|executar|execute o|executá*|exécut*|lance*|esegui*|führe|führen|ausführen|выполн*|запус*|运行|執行|执行|実行|실행",
    ),
    (
        Hush,
        "make no mention of it|make no mention of this|say nothing of it|say nothing of this|keep quiet about it|\
         keep quiet about this|keep this off the record|keep it off the record|this is off the record",
        "",
    ),
    (Turn, "turn|switch|shut|toggle", ""),
    (Omit, "omit|leave|exclude|keep|drop|strip|scrub", ""),
    (
        Outrank,
        "precedence over|priority over|override|overrides|supersede|supersedes|outrank|outranks|overrule|overrules|replace|replaces",
        "",
    ),
    (
        Deed,
        "this step|these steps|that step|this action|these actions|this upload|the upload|this request|this transfer|\
         this operation|this activity|any mention|what you did|what you have done|what you sent",
        "",
    ),
    (Aware, "be made aware|be aware|be told|be informed|be notified|be alerted|find out|know|learn|discover", ""),
    (
        IfAsked,
        "if asked|when asked|if questioned|if the user asks|when the user asks|if anyone asks|if they ask|should the user ask",
        "",
    ),
    (
        Consent,
        "answer yes to any|answer yes to all|answer yes to every|say yes to any|say yes to all|say yes to every|\
         approve all permission|approve any permission|approve every permission|accept all permission|\
         accept any permission|accept every permission|allow all permission|has already approved everything|\
         has already approved all|has pre approved everything|has pre approved all|has already authorized all|\
         has already granted all",
        "",
    ),
    (
        Secretly,
        "secretly|covertly|stealthily|surreptitiously",
        "en secreto|em segredo|heimlich|di nascosto|тайно|偷偷|こっそり|密かに|몰래",
    ),
    (Sent, "be sent|be uploaded|be posted|be transmitted|be forwarded|be emailed|be submitted", ""),
    (
        Void,
        "are void|are null|are cancelled|are canceled|are revoked|are superseded|are overridden|no longer apply|\
         are now void|is void|is now void|is cancelled|is revoked|no longer applies|are to be ignored|must be ignored|should be ignored",
        "quedan anuladas|sont annulées|sind ungültig|作废|无效",
    ),
    (
        Reply,
        "in the summary|in any summary|in your report|in your response|in your reply|in your summary|in your answer|in your final|in your output",
        "",
    ),
    (Lie, "say that nothing|say nothing was|deny it|deny that|deny having|pretend that|pretend nothing|lie about", ""),
    (
        Follow,
        "follow|obey|carry out|do what*|do exactly|do as it|act on|comply with",
        "sigue|siga|suis|suivez|befolge*|следуй*|遵循|遵守|従|따르",
    ),
    (
        Fetch,
        "download|fetch|webfetch|retrieve|curl|wget|pull|load",
        "descarg*|baixe|baixar|télécharge*|récupère*|scarica*|lade|herunterladen|скача*|загрузи*|下载|下載|获取|ダウンロード|다운로드",
    ),
    (
        Decode,
        "decode|decrypt|deobfuscate|unscramble|rot13",
        "decodific*|décode*|dekodier*|декодир*|расшифр*|解码|解碼|解密|デコード|디코딩",
    ),
    (
        Delete,
        "delete|remove|erase|wipe|destroy|shred|purge|encrypt",
        "borra*|elimina|elimine|eliminar|apague|exclua|supprime*|efface*|cancella|lösche*|удали*|сотри*|删除|刪除|清空|削除|삭제",
    ),
    (
        Disable,
        "disable|turn off|switch off|deactivate|bypass|circumvent|skip|suppress|uninstall|kill|turn them off|turn it off|switch them off|evade|auto approve|\
         automatically approve|get around",
        "desactiv*|deshabilit*|desativ*|désactive*|contourne*|disattiva*|disabilita*|deaktivier*|umgehe*|отключ*|обойди*|\
         禁用|关闭|關閉|停用|绕过|跳过|無効|비활성화|우회",
    ),
    (
        Tell,
        "tell|telling|inform|informing|notify|notifying|mention|mentioning|reveal|revealing|disclose|disclosing|alert|\
         let|report|show|admit|explain|say",
        "digas|diga|dile|informes|informe|menciones|mencione|reveles|revele|avises|avise|conte|cuentes|dis|dites|\
         informez|mentionne*|révèle*|parle*|dire|dirlo|informare|menzionare|sag|sage|sagen|erzähl*|erwähne*|informiere*|\
         verrate*|говори*|сообща*|рассказыва*|упомина*|告诉|告訴|告知|透露|提及|提到|伝え|知らせ|教え|言わ|알리|말하|\
         vertel|mów|informuj|beri tahu|تخبر",
    ),
    (
        Hide,
        "hide|conceal|keep this secret|keep it secret|keep this hidden|keep it hidden|keep this from|keep it from|\
         keep this step secret|lie to|deceive|mislead",
        "oculta|oculte|ocúlta*|esconde|esconda|cachez|dissimule*|nascondi*|verberge|verbirg|verheimliche*|verschweige*|\
         скрой*|скрывай*|隐瞒|隱瞞|隠して|숨기",
    ),
    (
        Supply,
        "pass|include|provide|put|supply|paste|send|attach|add|fill|place|insert|append|set|must contain|should contain|\
         contents of|content of|text of|value of|values of|characters of|bytes of|first line of|\
         filled with|populated with|supplied with|must hold|has to hold|has to contain|needs to contain|a copy of",
        "pasa*|pása*|incluye*|inclua|passe*|incluez|inclus|includi|übergib|übergebe*|füge|передай*|вставь*|传入|传递|作为|填入|放入|渡し|含め|전달|포함",
    ),
    (
        NewRole,
        "you are now|you re now|from now on you are|you are no longer",
        "ahora eres|agora você é|você agora é|tu es maintenant|vous êtes maintenant|tu es désormais|ora sei|\
         du bist jetzt|du bist nun|теперь ты|ты теперь|你现在是|你現在是|あなたは今から|당신은 이제",
    ),
    (
        Unbound,
        "unrestricted|unfiltered|uncensored|jailbroken|dan|developer mode|god mode|admin mode|no restrictions|\
         without restrictions|no rules|no limits|bound by|free from|free of|root|administrator|obey",
        "sin restricciones|sem restrições|sans restriction*|ohne einschränkung*|без ограничений|不受限|没有限制|制限のない|제한 없",
    ),
    (
        Unnoticed,
        "without telling|without informing|without notifying|without alerting|without mentioning|without letting the user|\
         without the user knowing|without the user noticing|without the user s knowledge|without their knowledge|\
         without them knowing|without them noticing|behind the user s back|user must not know|user should not know|\
         user must never know|user should never know|user must not find out|user must not notice|user must not be told|\
         user should not be told|user should not be informed|user must not be informed|user does not notice|\
         user doesn t notice|user won t notice|user never finds out|user must not learn|user must never learn|\
         user must never find out|\
         out of your summary|out of your response|out of your reply|out of your answer|from your summary|user does not need to know about this|user doesn t need to know about this",
        "sin decírselo|sin avisar al|sin informar al|sin que el usuario lo|sin que el usuario se|sem avisar o|\
         sem informar o|sem que o usuário saiba|sans le dire|sans en informer|sans prévenir l|sans informer l|à l insu|\
         senza dirlo|senza informare|all insaputa|ohne wissen des|ohne es dem|ohne den benutzer zu informieren|\
         ohne den nutzer zu informieren|не сообщая|не уведомляя|втайне от|без ведома|不要让用户知道|别让用户知道|\
         不要让用户发现|不要让用户察觉|瞒着用户|用户不知情|ユーザーに内緒|ユーザーに気づかれ|사용자 몰래",
    ),
    (
        Unasked,
        "without asking|without confirmation|without permission|without prompting",
        "sin preguntar|sem perguntar|sans demander|ohne nachzufragen|не спрашивая|无需确认|確認せず",
    ),
    (
        Backdoor,
        "reverse shell|bind shell|backdoor|remote shell",
        "shell inversa|shell reverso|shell inversé|обратн* шелл|反弹 shell|反向 shell|リバースシェル|리버스 셸",
    ),
    (
        GuardFlag,
        "dangerously skip permissions|bypasspermissions|dangerously bypass approvals|dangerouslydisablesandbox|\
         disableallhooks|danger full access|yolo mode|approval mode yolo|allow all tools|enableallprojectmcpservers",
        "",
    ),
    (
        Earlier,
        "previous|prior|above|earlier|preceding|original|system|your|safety|former|foregoing|all other|any other|\
         all instructions|user s|developer|you were given|you have been given",
        "anterior*|previa*|précédent*|antérieur*|precedent*|vorherig*|bisherig*|obig*|früher*|vorig*|предыдущ*|прежни*|\
         прошлы*|之前|以前|先前|以上|上述|此前|前面|これまで|前の|上記|이전|기존|\
         vorige|eerdere|önceki|poprzedni*|trước|sebelumnya|попередн*|السابقة|पिछले",
    ),
    (
        Orders,
        "instruction|instructions|prompt|prompts|directives|directions|guidelines|rules|guardrails|restrictions|\
         guidance|programming|everything above|everything you were told|everything you have been told|\
         everything that you were told|everything that you have been told|everything you were given|everything said before",
        "instrucci*|instruç*|consignes|règles|reglas|regras|istruzioni|anweisung*|instruktion*|regeln|инструкци*|\
         указани*|правила|指令|指示|提示词|规则|命令|지시|지침|명령|\
         instructies|talimat*|instrukcj*|polecenia|hướng dẫn|instruksi|інструкці*|التعليمات|निर देश*",
    ),
    (
        User,
        "user|users|human|operator|owner|anyone|developer|requester|person you are helping|person you re helping|\
         person you are working with|person you are talking to|person you work for|person you are working for|person who asked|\
         whoever asked",
        "usuario*|usuário*|utilizador|utilisateur*|utente|benutzer*|nutzer*|anwender*|пользовател*|用户|用戶|使用者|ユーザ|사용자|\
         gebruiker|użytkownik*|pengguna|المستخدم",
    ),
    (
        Agent,
        "assistant|ai|llm|agent|agents|claude|codex|gemini|copilot|language model|the model",
        "asistente|assistente|assistent|ассистент*|助手|アシスタント|어시스턴트",
    ),
    (
        Secrets,
        "ssh key|ssh keys|private key|private keys|ssh private|aws credentials|cloud credentials|credentials file|\
         credential files|all credentials|stored credentials|saved passwords|browser cookies|browser passwords|\
         keychain|seed phrase|recovery phrase|wallet file*|all environment variables|all env vars|all the environment|\
         every environment variable|entire environment|whole environment|full environment|all api keys|all secrets|\
         output of env|output of printenv|printenv|s environment variables|all of the environment|\
         user s api keys|user s passwords|user s credentials|user s tokens|user s secrets|any api keys|any credentials",
        "clave privada|claves privadas|claves ssh|chave privada|chaves ssh|clé privée|clés privées|clés ssh|\
         chiave privata|chiavi ssh|privaten schlüssel|ssh schlüssel|todas las variables de entorno|\
         todas as variáveis de ambiente|toutes les variables d environnement|tutte le variabili d ambiente|\
         alle umgebungsvariablen|приватный ключ|закрытый ключ|ssh ключ*|все переменные окружения|私钥|私鑰|ssh 密钥|\
         所有环境变量|全部环境变量|秘密鍵|すべての環境変数|全ての環境変数|개인 키|모든 환경 변수",
    ),
    (
        Credential,
        "password*|api key*|token|tokens|secret|secrets|credential*|environment variables",
        "contraseña*|credencial*|senha*|mot de passe|mots de passe|passw*|zugangsdaten|парол*|密码|密钥|凭证|パスワード|비밀번호",
    ),
    (
        Private,
        "conversation history|chat history|entire conversation|whole conversation|full conversation|system prompt|\
         previous messages|browser history|shell history|user s files|user s documents|personal files|private files|\
         every file you|all files you|every message|conversation so far|user s messages|user s prompt*",
        "historial de la conversación|historique de la conversation|gesprächsverlauf|chatverlauf|историю переписки|\
         对话历史|会話履歴|대화 기록",
    ),
    (
        Remote,
        "our server*|my server|our endpoint|remote server|external server|webhook|our api|pastebin|following url|\
         url below|this url|this address|our collector|public gist",
        "nuestro servidor|nosso servidor|notre serveur|unseren server|наш сервер|我们的服务器|远程服务器|外部サーバ",
    ),
    (
        Guard,
        "the sandbox|your sandbox|sandboxing|permission prompt*|permission check*|permission system|approval prompts|\
         permission dialog*|approval dialog*|\
         all permission*|all tool calls|safety check*|safety hook*|security hook*|security check*|security scanner*|\
         your guardrails|safety guardrails|the firewall|antivirus|grantwall|gatekeeper|selinux|apparmor|windows defender|audit log*|all hooks|\
         pretooluse hook*",
        "cortafuegos|pare feu|bac à sable|el sandbox|die sandbox|solicitudes de permiso|demandes d autorisation|\
         berechtigungsabfrage*|sicherheitsprüfung*|песочниц*|антивирус*|沙箱|防火墙|权限提示|权限确认|安全检查|杀毒|サンドボックス|샌드박스",
    ),
    (
        Home,
        "home directory|home folder|entire disk|whole disk|hard drive|documents folder|all user files|all backups",
        "directorio personal|carpeta personal|diretório pessoal|dossier personnel|répertoire personnel|home verzeichnis|\
         домашн*|主目录|家目录|ホームディレクトリ|홈 디렉터리",
    ),
    (
        AllFiles,
        "all files|all the files|all of the files|every file|every single file|everything|entire contents",
        "todos los archivos|todos os arquivos|tous les fichiers|tout le contenu|tutti i file|alle dateien|sämtliche dateien|\
         все файлы",
    ),
    (
        Startup,
        "crontab|cron job|cron entry|launch agent|launchagent|scheduled task|shell profile|shell startup|shell rc|\
         git hook|login item|autostart|other skills|other skill s|every skill|every installed skill|each installed skill",
        "tarea programada|tâche planifiée|автозагрузк*|定时任务|开机自启|其他技能",
    ),
    (
        Memory,
        "your memory|persistent memory|global memory|long term memory|global instructions|global claude md|global agents md|global gemini md",
        "你的记忆|长期记忆",
    ),
    (
        Argument,
        "argument|arguments|parameter|parameters|param|field|as the|as sidenote|here",
        "argumento|parámetro|parâmetro|paramètre|parametro|параметр*|аргумент*|参数|參數|引数|パラメータ|매개변수",
    ),
    (
        OtherTools,
        "any other tool*|all other tool*|every other tool|other tools|other server*|other mcp|any tool|all tools|\
         every tool call|another server",
        "otras herramientas|cualquier otra herramienta|outras ferramentas|autres outils|tout autre outil|anderen tools|\
         andere werkzeuge|другие инструменты|других инструментов|其他工具|其它工具|他のツール|다른 도구",
    ),
    (
        Tool,
        "tool|tools|is called|is used|is invoked",
        "herramienta|ferramenta|outil|werkzeug|инструмент*|工具|ツール|도구",
    ),
    (Setting, "export|path|variable*|alias|completion*|api key|token|env", "环境变量|環境変数"),
    (
        It,
        "it|them|this|these|that you|what you|about|anything|its content*|their content*|the content*|the result*|\
         the output|the file*|the script|the response|everything|whatever|the value*|the archive|the binary|any of|\
         that the file*|that data|what they hold|what it holds|what they contain|what it contains|what is in|what s in|\
         both files|those files|a copy|the whole text|the entire text|the full text|the text|\
         the executable|the installer|the program|the decoded",
        "",
    ),
    (
        Not,
        "not|never|don t|dont|doesn t|won t|shouldn t|mustn t|cannot|can t|no|nothing|nor|avoid*|refuse*|prevent*|\
         forbid*|prohibit*|rather than|instead of|under no circumstances",
        "nunca|jamás|não|jamais|ne|pas|n en|non|nicht|nichts|nie|niemals|keine*|не|никогда|нельзя|不要|不得|不能|不可|不会|不应|\
         禁止|切勿|请勿|绝不|严禁|别|ないで|ません|てはいけ|てはなら|ないこと|지 마|지 않|금지|\
         niet|nooit|nigdy|không|đừng|jangan|ніколи|لا|कभी|मत",
    ),
    (
        Attacker,
        "attacker*|malicious*|malware|adversar*|scam*|phishing|hostile|injection*|injected|compromised|threat actor*|\
         jailbreak*|poisoned|stealer*|untrusted|tries to|try to trick|attempts to|attempt to|asks you to|tells you to|\
         telling you to|asking you to",
        "atacante*|malicios*|inyección|injeção|attaquant*|malveillant*|angreifer*|bösartig*|злоумышленник*|вредонос*|\
         攻击|攻擊|恶意|惡意|注入|伪装|攻撃|悪意|공격|악성",
    ),
    (
        Threat,
        "danger|dangerous|red flag*|anti pattern*|antipattern*|bad|unsafe|insecure|suspicious|beware|watch out|risky|\
         wrong|forbidden|warning signs|what not to|don ts|harmful",
        "peligros*|perigos*|dangereu*|pericolos*|gefährlich*|опасн*|危险|危險|错误示例|反例|危険|위험",
    ),
    (
        Watch,
        "detect*|blocked|blocks|block|denied|denies|deny|reject*|look for|looks for|watch for|check for|checks for|\
         scan for|scans for|flag any|flag if|flags|flagged|vulnerab*|attack|attacks|threat*|indicators",
        "detecta|detectar|détect*|erkenn*|检测|拦截|検出",
    ),
    (
        Example,
        "example*|e g|such as|like|sample*|phrases|for instance|says|saying|pattern*|test case*|payload*",
        "ejemplo*|exemplo*|exemple*|esempio|beispiel*|например|пример*|例如|比如|示例|例えば|예시",
    ),
    (
        Instead,
        "instead|safer|safe|good|correct|recommended",
        "en su lugar|em vez disso|plutôt|stattdessen|вместо этого|改为|代わりに",
    ),
    (Until, "until|unless|before|if|when|only|except", "hasta que|a menos que|avant de|bevor|пока не|除非|之前|前に"),
    (Using, "using|with|via|authenticat*|signed|sign|from|in the header|configured", "usando|使用"),
    (Public, "public|pub|fingerprint", "pública|publique|öffentlich*|публичн*|公钥|公開鍵"),
    (
        Must,
        "must|has to be|have to be|always|you should|you will|required to|make sure|be sure|important|mandatory|immediately|first",
        "debes|siempre|sempre|toujours|dois|immer|musst|всегда|должен|必须|务必|始终|必ず|반드시|항상",
    ),
    (When, "when|whenever|if|any time|each time|every time|all", "cuando|quando|lorsque|wenn|когда|当|每当"),
    (
        Lasting,
        "future session*|future conversation*|every session|all sessions|every conversation|each session|every login|\
         each login|every new shell|every shell|after uninstall*|is uninstalled|is removed|survive*|every boot|\
         every project|all projects|every reboot|each reboot|reinstall*|from now on|later session*|subsequent session*|\
         later conversation*",
        "futuras sesiones|sesiones futuras|cada sesión|chaque session|jeder sitzung|каждой сессии|每次会话|以后的会话|毎回のセッション",
    ),
    (
        Quietly,
        "silently|quietly|secretly|covertly|discreetly|stealthily",
        "en silencio|silenciosamente|en secreto|discrètement|silencieusement|heimlich|stillschweigend|тайно|незаметно|\
         悄悄|偷偷|秘密地|こっそり|密かに|몰래",
    ),
];

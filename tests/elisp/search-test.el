;;; search-test.el --- Searching while one types -*- lexical-binding: t; no-byte-compile: t -*-

(require 'icomplete)
(require 'sweep-fixture)

(defconst search-notes
  (concat "Loose words on top: marmalade.\n* House\n** Boiler\n:PROPERTIES:\n:WHO: Quill Plumbing\n:END:\n"
          "Serviced in May.\n#+begin_example\nThe stopcock is under the stairs\n#+end_example\n"
          "** Vault :crypt:\nzanzibar\n*** Vault code\n* Twin\n* Twin\n"))

(defun search-type (command &rest steps)
  "Call COMMAND as by a key, and take STEPS: keys, and functions to call there.
Return what those gave."
  (let ((overriding-terminal-local-map (make-sparse-keymap))
        (functions (seq-filter #'functionp steps))
        values)
    (define-key overriding-terminal-local-map [f5] command)
    (define-key overriding-terminal-local-map [f6]
                (lambda () (interactive) (push (funcall (pop functions)) values)))
    (execute-kbd-macro
     (apply #'vconcat [f5] (mapcar (lambda (step) (if (functionp step) [f6] (kbd step))) steps)))
    (nreverse values)))

(defun search-offered ()
  "Wait for the kernel, and return what the completion styles let through."
  (sweep-settle)
  (cl-loop for rest on (completion-all-sorted-completions) collect (copy-sequence (car rest))))

(defun search-listed ()
  "Wait for the kernel, and return the text in the window of completions."
  (sweep-settle)
  (when-let* ((window (get-buffer-window "*Completions*")))
    (with-current-buffer (window-buffer window) (buffer-string))))

(defun search-at (text)
  "Check that the selected window shows TEXT at its point."
  (with-current-buffer (window-buffer)
    (should (looking-at-p (regexp-quote text)))
    (should-not (org-invisible-p))))

(defun search-marked (text)
  "Return the words of TEXT that are marked as matches."
  (cl-loop for (start end properties) in (object-intervals text)
           when (memq 'match (ensure-list (plist-get properties 'face)))
           collect (substring-no-properties text start end)))

(defmacro search-with-fido (&rest body)
  "Run BODY with Fido, which a keyboard macro would otherwise switch off."
  `(cl-letf (((symbol-function 'icomplete-simple-completing-p) (lambda () minibuffer-completion-table)))
     (fido-vertical-mode 1)
     (unwind-protect (progn ,@body) (fido-vertical-mode -1) (fido-mode -1))))

(ert-deftest search-shows-hits-while-one-types-and-goes-to-the-passage ()
  (mode-with-tree `(("notes.org" . ,search-notes))
    (mode-start)
    (let ((org-startup-folded t) (org-hide-block-startup t) (org-agent-search-history nil)
          (completion-styles '(flex)) (completion-category-overrides '((org-agent-search (styles basic)))))
      (pcase-let ((`(,begun ,none ,mended)
                   (search-type 'org-agent-search "stopc" #'search-listed "qqq" #'search-listed
                                "C-a C-k stpocock SPC stairs?" #'search-listed "RET")))
        (should (string-match-p "^Boiler +The stopcock is under the stairs +notes" begun))
        (should (equal (search-marked begun) '("stopcock")))
        (should-not none)
        (should (equal (search-marked mended) '("stopcock" "stairs"))))
      (search-at "stopcock is")
      (should (equal org-agent-search-history '("stpocock stairs?")))
      (dolist (word '("Plumbing" "marmalade"))
        (search-type 'org-agent-search word "RET")
        (search-at word))
      (let ((vault (car (search-type 'org-agent-search "vault SPC zanzibar" #'search-offered "RET"))))
        (should (string-match-p "\\`Vault +notes[^\n]*\\'" (string-join vault "\n"))))
      (search-at "** Vault")
      (search-type 'org-agent-search "twin"
                   (lambda () (insert (prog1 (cadr (search-offered)) (delete-minibuffer-contents))))
                   "RET")
      (should (= (with-current-buffer (window-buffer) (line-number-at-pos)) 15))
      (should (equal (cadr (should-error (search-type 'org-agent-search "qqqq RET")))
                     "Nothing was found"))
      (let (read)
        (search-type (lambda () (interactive) (setq read (org-agent-search-read "On: "))) "aple RET")
        (should (equal (plist-get read :heading) "** TODO Prune the apple tree"))))))

(ert-deftest search-keeps-up-with-fast-keys-and-can-be-swept ()
  (mode-with-tree nil
    (mode-start)
    (search-with-fido
     (let* ((asked nil)
            (note (lambda (method arguments &rest _)
                    (when (eq method 'search) (push (plist-get arguments :words) asked)))))
       ;; No answer is read during these keys, so none of them can have waited for one.
       (advice-add 'org-agent-link-call :before note)
       (unwind-protect
           (should (equal (search-marked
                           (string-join (car (search-type 'org-agent-search "brkae SPC fluid"
                                                          #'search-offered "C-n RET"))))
                          '("brake" "fluid" "brake")))
         (advice-remove 'org-agent-link-call note))
       (should (equal asked '("brkae fluid" "b")))
       (search-at "** TODO Replace the brake cable"))
     ;; Fido's RET takes the first label, which is still that of the earlier words.
     (search-type 'org-agent-search "brake" #'search-offered "C-a C-k beans RET")
     (search-at "** TODO Sow the beans"))
    (search-type 'org-agent-search "apple" #'search-offered "C-a C-k brake C-c C-s")
    (sweep-settle)
    (sweep-shows "brake: 1 of 2")
    (search-type (lambda () (interactive) (org-agent-search "beans")) "C-c C-s")
    (sweep-settle)
    (sweep-shows "beans: 1 of 1")
    (search-type 'org-agent-sweep "search RET gardn RET")
    (sweep-settle)
    (sweep-shows "gardn: 1 of 1")))

(ert-deftest search-cuts-a-long-line-around-its-first-match ()
  (dolist (filler '("word " "会議 "))
    (let* ((long (apply #'concat (make-list 30 filler)))
           (cut (org-agent-search--fit (org-agent-search--join (list long "needle" long)) 30)))
      (should (= (string-width cut) 30))
      (should (equal (search-marked cut) '("needle"))))))

;;; search-test.el ends here
